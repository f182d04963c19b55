"""A host takes work only while it is enabled and its agent reports."""

from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.columns import Snapshot


class ComputeFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        yield Verdict(NAME, hosts.enabled, "not enabled")
        yield Verdict(NAME, hosts.up, "down")


NAME = "ComputeFilter"
FILTER = ComputeFilter
