"""Holds hosts to their aggregates' `cpu_allocation_ratio`."""

from scheduler.plugins.limits import RatioLimit


class AggregateCoreFilter(RatioLimit):
    resource_class, aggregate_key = "VCPU", "cpu_allocation_ratio"


NAME = "AggregateCoreFilter"
FILTER = AggregateCoreFilter
