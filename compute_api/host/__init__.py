"""Holding leases and running guests. This runs on managed hosts."""
