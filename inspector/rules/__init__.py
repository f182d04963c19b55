"""Inspection rules: two dialects, read into one form that one engine runs."""
