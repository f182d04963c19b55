"""The built-in state modules: each file here is the module of that name."""
