"""Keeps the hosts of an aggregate with `instance_type` for the flavors that it lists."""

import functools
from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.catalog import is_open_to
from scheduler.snapshot.columns import Snapshot

_KEY = "instance_type"


class AggregateTypeAffinityFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        if _KEY in hosts.catalog.values:
            flavor = request.flavor_name
            passes = hosts.by_aggregates((NAME, flavor), functools.partial(is_open_to, _KEY, flavor))
            yield Verdict(NAME, passes, "kept for other flavors")


NAME = "AggregateTypeAffinityFilter"
FILTER = AggregateTypeAffinityFilter
