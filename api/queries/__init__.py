"""Neighbours, predictions, scores and the map of a finished job."""
