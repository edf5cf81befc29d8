"""What this machine has, and how much of it is free. Nothing here creates a CUDA context."""
