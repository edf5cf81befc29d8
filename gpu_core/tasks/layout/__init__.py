"""Layouts: nearest neighbours, their weights, and positions in two or three dimensions."""
