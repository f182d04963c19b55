"""Keeps the hosts of an aggregate with `filter_tenant_id...` for the projects that it lists."""

import functools
from collections.abc import Iterator, Sequence

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.catalog import Aggregate, listed
from scheduler.snapshot.columns import Snapshot


class AggregateMultiTenancyIsolation(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        passes = hosts.by_aggregates(
            (NAME, request.project_id), functools.partial(_admits, request.project_id)
        )
        yield Verdict(NAME, passes, "kept for other projects")


def _admits(project_id: str | None, among: Sequence[Aggregate]) -> bool:
    keys = {key for aggregate in among for key in aggregate.metadata if key.startswith("filter_tenant_id")}
    return not keys or any(project_id in listed(among, key) for key in keys)


NAME = "AggregateMultiTenancyIsolation"
FILTER = AggregateMultiTenancyIsolation
