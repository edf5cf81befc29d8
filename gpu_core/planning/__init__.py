"""Footprints and plans. Plain arithmetic, which touches no device and loads no NumPy."""
