"""The training library: no HTTP, no queue and no SQL."""
