"""Passes every host."""

from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.columns import Snapshot


class AllHostsFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        return iter(())


NAME = "AllHostsFilter"
FILTER = AllHostsFilter
