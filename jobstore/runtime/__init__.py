"""Running as a process: signals, logs and child interpreters."""
