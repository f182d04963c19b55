"""Reporting devices, and preparing them for their users. This runs on managed hosts."""
