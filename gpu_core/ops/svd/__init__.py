"""The truncated SVD of a matrix that is too large to sample, or that is only implied."""
