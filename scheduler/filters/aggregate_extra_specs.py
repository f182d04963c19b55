"""Matches extra specs, bare or under `aggregate_instance_extra_specs:`, against aggregates' metadata."""

import functools
from collections.abc import Iterator, Sequence

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.plugins import extra_specs
from scheduler.snapshot.catalog import Aggregate, listed
from scheduler.snapshot.columns import Snapshot


class AggregateInstanceExtraSpecsFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        for spec, requirement in request.extra_specs.items():
            key = spec.removeprefix(f"{extra_specs.AGGREGATES}:")
            # Nova also asks hosts for group_policy, which is meant for Placement, and so rejects them all.
            if key != spec or not (":" in key or key == "group_policy"):
                passes = hosts.by_aggregates(
                    (NAME, key, requirement), functools.partial(_meets, key, requirement)
                )
                yield Verdict(NAME, passes, f"in no aggregate with {key} {requirement}")


def _meets(key: str, requirement: str, among: Sequence[Aggregate]) -> bool:
    return any(extra_specs.matches(value, requirement) for value in listed(among, key))


NAME = "AggregateInstanceExtraSpecsFilter"
FILTER = AggregateInstanceExtraSpecsFilter
