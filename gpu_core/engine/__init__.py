"""Stochastic gradient descent on partitioned tables. Knows no task."""
