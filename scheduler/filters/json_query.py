"""Passes hosts for which the expression in the hint `query` holds."""

from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.plugins import json_query
from scheduler.plugins.host_state import HostState
from scheduler.snapshot.columns import Snapshot


class JsonFilter(Filter):
    hints = ("query",)

    def validate(self, request: Request) -> None:
        json_query.parse(request.hints.get("query") or [])

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        if query := "query" in request.hints and json_query.parse(request.hints["query"] or []):
            seconds = self.conf.filter_scheduler.build_failure_penalty_time
            yield Verdict(
                NAME,
                lambda row: json_query.holds(query, HostState(hosts, row, seconds)),
                "failing the hint query",
            )


NAME = "JsonFilter"
FILTER = JsonFilter
