"""A term of the loss on the CPU."""
