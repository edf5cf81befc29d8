"""Layouts on a GPU."""
