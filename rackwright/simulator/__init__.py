"""A simulated rack, for the demo, tests and benchmarks only."""
