"""Leaves out the hosts that the hint `retry` names as already tried."""

from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.plugins import hints
from scheduler.snapshot.columns import Snapshot


class RetryFilter(Filter):
    hints = ("retry",)

    def validate(self, request: Request) -> None:
        hints.texts(request, "retry")

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        if tried := hints.texts(request, "retry"):
            yield Verdict(NAME, ~hosts.named(tried), "already tried")


NAME = "RetryFilter"
FILTER = RetryFilter
