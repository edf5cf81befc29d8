"""Real servers and processes on loopback, for the benchmarks and tests of the service."""
