"""The one process on a managed host. It has no database or broker credentials, only its own."""
