"""Renders, compiles and applies Salt SLS trees on one machine."""
