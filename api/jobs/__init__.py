"""Submitting, estimating, watching and cancelling jobs."""
