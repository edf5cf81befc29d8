"""Exact top-k search on both back ends, and the IVF index that narrows it."""
