"""The training library: no HTTP, no queue and no SQL."""

__version__ = "0.2.0"
