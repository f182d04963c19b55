"""The State API."""
