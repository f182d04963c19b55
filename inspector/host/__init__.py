"""Collecting a running machine's inventory. This runs on managed hosts."""
