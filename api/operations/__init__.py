"""Health checks and metrics. They need no key, and show nothing of any owner."""
