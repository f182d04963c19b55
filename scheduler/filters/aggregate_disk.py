"""Holds hosts to their aggregates' `disk_allocation_ratio`."""

from scheduler.plugins.limits import RatioLimit


class AggregateDiskFilter(RatioLimit):
    resource_class, aggregate_key = "DISK_GB", "disk_allocation_ratio"


NAME = "AggregateDiskFilter"
FILTER = AggregateDiskFilter
