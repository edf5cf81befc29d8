"""Tables, Parquet, sparse matrices and word2vec files as the kind `vectors`."""
