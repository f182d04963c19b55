"""Prefers hosts with more free memory."""

from scheduler.plugins.headroom import HeadroomWeigher


class RamWeigher(HeadroomWeigher):
    option = "ram_weight_multiplier"
    resource_class = "MEMORY_MB"


NAME = "ram"
WEIGHER = RamWeigher
