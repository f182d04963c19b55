"""Reads the machine's accounts, packages and services, and knows the commands that change them."""
