"""The node models on the CPU."""
