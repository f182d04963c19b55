"""The agent as one file that installs itself, for hosts that reach no package index."""

MARK = b"#!/bin/sh\n# The Rackwright agent"  # How a bundle begins.
ARCHITECTURE = r"[a-z][a-z0-9_]{2,31}"
