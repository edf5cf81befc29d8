"""The knowledge-graph models on the CPU."""
