"""Prefers hosts with more free memory."""

from scheduler.interfaces import FreeResourceWeigher


class RamWeigher(FreeResourceWeigher):
    resource_class = "MEMORY_MB"
    multiplier_option = "ram_weight_multiplier"


NAME = "ram"
WEIGHER = RamWeigher
