"""The Introspection API."""
