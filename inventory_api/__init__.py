"""Machines: nodes, their ports and BMCs, their provision states, and images."""
