"""A term of the loss on a GPU."""
