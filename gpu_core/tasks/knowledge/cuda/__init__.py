"""The knowledge-graph models on a GPU."""
