"""A replicated site at work, while its parts are killed and frozen."""
