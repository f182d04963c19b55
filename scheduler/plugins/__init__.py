"""Loading filters and weighers, and what they are built from."""
