"""Free DISK_GB is always checked, at the inventory's ratio. Older config files name this filter."""

from scheduler.plugins.limits import RatioLimit


class DiskFilter(RatioLimit):
    resource_class = "DISK_GB"


NAME = "DiskFilter"
FILTER = DiskFilter
