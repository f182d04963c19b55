"""The Bare Metal API and the Image API."""
