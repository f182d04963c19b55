"""Holding leases. This runs on managed hosts."""
