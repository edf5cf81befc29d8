"""What the solver can train. A task declares its buffers, samples, steps and evaluates."""
