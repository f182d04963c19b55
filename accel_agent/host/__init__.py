"""Reporting accelerators. This runs on managed hosts."""
