"""Passes hosts that have none of the consumers in the hint `different_host`."""

import math
from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.plugins import hints
from scheduler.snapshot.columns import Snapshot


class DifferentHostFilter(Filter):
    hints = ("different_host",)

    def validate(self, request: Request) -> None:
        hints.uuids(request, "different_host")

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        if named := hints.uuids(request, "different_host"):
            taken = hosts.marking(hosts.census.rows_of(named))
            yield Verdict(NAME, ~taken, "with one of different_host", when_empty=math.inf)


NAME = "DifferentHostFilter"
FILTER = DifferentHostFilter
