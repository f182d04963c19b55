"""Writing a system on a machine and erasing it again, through ironic-python-agent.

A request becomes a plan, which is a list of steps in the node's intent. The node's task carries them out.
"""
