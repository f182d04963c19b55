"""A requested zone is always honoured. This name is accepted for the sake of older config files."""

from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.columns import Snapshot


class AvailabilityZoneFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        return iter(())


NAME = "AvailabilityZoneFilter"
FILTER = AvailabilityZoneFilter
