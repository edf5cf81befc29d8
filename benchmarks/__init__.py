"""Measurements. `docs/benchmarks.md` gives each command with its figures."""
