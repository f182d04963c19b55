"""rackwright demo: the whole path on a simulated rack, through the public APIs."""
