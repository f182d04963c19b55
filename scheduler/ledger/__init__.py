"""Who offers which resources, and who holds them."""
