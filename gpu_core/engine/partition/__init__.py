"""Splitting tables so that a device holds only part of them at a time."""
