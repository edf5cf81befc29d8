"""Datasets, their stored format, and the readers of users' files."""
