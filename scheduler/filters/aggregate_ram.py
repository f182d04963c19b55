"""Holds hosts to their aggregates' `ram_allocation_ratio`."""

from scheduler.plugins.limits import RatioLimit


class AggregateRamFilter(RatioLimit):
    resource_class, aggregate_key = "MEMORY_MB", "ram_allocation_ratio"


NAME = "AggregateRamFilter"
FILTER = AggregateRamFilter
