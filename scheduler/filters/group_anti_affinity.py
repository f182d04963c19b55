"""Passes hosts with fewer of an anti-affinity group's members than it allows on one."""

from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.ledger.groups import Policy
from scheduler.snapshot.columns import Snapshot


class ServerGroupAntiAffinityFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        if group := hosts.census.group(request, Policy.ANTI_AFFINITY):
            most = group.max_server_per_host
            room, members = most - group.on_host, "a member" if most == 1 else f"{most} members"
            lacking = f"with {members} of the group {group.name}"
            yield Verdict(NAME, room > 0, lacking, room=room, when_empty=most)


NAME = "ServerGroupAntiAffinityFilter"
FILTER = ServerGroupAntiAffinityFilter
