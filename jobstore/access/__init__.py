"""API keys, and what their owners may see and add."""
