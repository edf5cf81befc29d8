"""The search on a GPU."""
