"""Uploading, reading and deleting datasets."""
