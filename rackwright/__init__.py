"""Putting the packages together: the command line, the portal, the agent and the simulator."""
