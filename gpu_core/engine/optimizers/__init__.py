"""The optimizers: their state, and their update rules on each back end."""
