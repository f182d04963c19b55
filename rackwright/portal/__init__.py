"""The front door: signing in, the catalog, hosts joining, and the event log."""
