"""Free MEMORY_MB is always checked, at the inventory's ratio. Older config files name this filter."""

from scheduler.plugins.limits import RatioLimit


class RamFilter(RatioLimit):
    resource_class = "MEMORY_MB"


NAME = "RamFilter"
FILTER = RamFilter
