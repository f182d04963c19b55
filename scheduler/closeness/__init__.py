"""Choosing devices that are close to each other and to their NICs."""
