"""NumInstancesFilter, with a limit that aggregates can override."""

from scheduler.filters.num_instances import NumInstancesFilter


class AggregateNumInstancesFilter(NumInstancesFilter):
    per_aggregate = True


NAME = "AggregateNumInstancesFilter"
FILTER = AggregateNumInstancesFilter
