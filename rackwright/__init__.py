"""Putting the packages together: the command line, the portal, the agent and the simulator."""

SERVICE_NAMES = ("portal", "inventory", "image", "inspector", "scheduler", "accelerator", "compute", "state")
