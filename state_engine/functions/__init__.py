"""The built-in execution modules: each file here is the module of that name.

A module lists its functions in FUNCTIONS. Each takes the Minion first, and loses a trailing underscore.
"""
