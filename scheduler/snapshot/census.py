"""Where particular consumers are. They are too many to copy, so each decision reads those that it needs."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from scheduler.decisions import Request
from scheduler.ledger import consumers, groups


@dataclass
class GroupCensus:
    uuid: str
    name: str
    policy: str
    max_server_per_host: int
    members: list[str]  # Those that hold a claim.
    on_host: NDArray[np.float64]  # With those that are only assumed to.
    is_moving: bool = False  # It must stay together, and a member is between two hosts.


class Census:
    def __init__(self, conn: sa.Connection, row_of: Mapping[str, int], rows: int) -> None:
        self._conn, self._row_of, self._rows = conn, row_of, rows
        self._groups: dict[tuple[str, frozenset[str]], GroupCensus | None] = {}
        self._assumed: dict[int, list[consumers.Consumer]] = defaultdict(list)
        self._found: dict[str, int | None] = {}

    def group(self, request: Request, *policies: str) -> GroupCensus | None:
        """The request's group, if it has one, and if that has one of any `policies` that are given."""
        if (uuid := request.group_uuid) is None:
            return None
        if (key := (uuid, request.ignored_members)) not in self._groups:
            self._groups[key] = self._read_group(*key)
        group = self._groups[key]
        return group if group and (not policies or group.policy in policies) else None

    def rows_of(self, consumer_uuids: Collection[str]) -> list[int]:
        if unread := [uuid for uuid in consumer_uuids if uuid not in self._found]:
            hosts = consumers.hosts_of(self._conn, unread)
            self._found |= {uuid: self._row_of.get(hosts.get(uuid, "")) for uuid in unread}
        return [row for uuid in consumer_uuids if (row := self._found[uuid]) is not None]

    def on_host(self, host_uuid: str) -> list[consumers.Consumer]:
        return consumers.on_host(self._conn, host_uuid) + self._assumed[self._row_of[host_uuid]]

    def count(self, request: Request, row: int, change: int) -> None:
        """Assume that a member of the request is on the row, or with -1, that it is not after all."""
        if group := self.group(request):
            group.on_host[row] += change
        if change > 0:
            name = request.consumer_uuid or f"assumed-{row}-{len(self._assumed[row])}"
            self._assumed[row].append(
                consumers.Consumer(name, request.project_id, None, group_uuid=request.group_uuid)
            )
        else:
            self._assumed[row].pop()
        if request.consumer_uuid:
            self._found[request.consumer_uuid] = row if change > 0 else None

    def _read_group(self, uuid: str, ignored: frozenset[str]) -> GroupCensus | None:
        if (group := groups.find(self._conn, uuid)) is None:
            return None
        members = groups.members(self._conn, uuid, ignored)
        rows = [self._row_of[host] for host in members.values() if host in self._row_of]
        on_host = np.bincount(rows, minlength=self._rows).astype(np.float64)
        rule = group.policy, group.max_server_per_host
        return GroupCensus(
            uuid, group.name, *rule, list(members), on_host, groups.is_moving(self._conn, group, ignored)
        )
