"""Tables, Parquet and word2vec text as the kind `vectors`."""
