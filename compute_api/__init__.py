"""Workloads: flavors, and servers from request to release."""
