"""IoOpsFilter, with a limit that aggregates can override."""

from scheduler.filters.io_ops import IoOpsFilter


class AggregateIoOpsFilter(IoOpsFilter):
    per_aggregate = True


NAME = "AggregateIoOpsFilter"
FILTER = AggregateIoOpsFilter
