"""Passes hosts that have any of the consumers in the hint `same_host`."""

from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.plugins import hints
from scheduler.snapshot.columns import Snapshot


class SameHostFilter(Filter):
    hints = ("same_host",)

    def validate(self, request: Request) -> None:
        hints.uuids(request, "same_host")

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        if named := hints.uuids(request, "same_host"):
            yield Verdict(NAME, hosts.marking(hosts.census.rows_of(named)), "without any of same_host")


NAME = "SameHostFilter"
FILTER = SameHostFilter
