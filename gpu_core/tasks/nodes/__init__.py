"""DeepWalk, LINE and node2vec."""
