"""The node models on a GPU."""
