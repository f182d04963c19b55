"""Passes the host of an affinity group's members, or any host while it has none."""

import math
from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.ledger.groups import Policy
from scheduler.snapshot.columns import Snapshot


class ServerGroupAffinityFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        if (group := hosts.census.group(request, Policy.AFFINITY)) and group.on_host.any():
            lacking = f"without the members of the group {group.name}"
            yield Verdict(NAME, group.on_host > 0, lacking, when_empty=math.inf)
            if group.is_moving:
                lacking = f"until the group {group.name} has finished moving"
                yield Verdict(NAME, hosts.marking(()), lacking, when_empty=math.inf)


NAME = "ServerGroupAffinityFilter"
FILTER = ServerGroupAffinityFilter
