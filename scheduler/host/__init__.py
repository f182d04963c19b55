"""Heartbeats and capacity reports. This runs on managed hosts."""
