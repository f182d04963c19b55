"""Choices that the snapshot counts as claimed, so that later ones see less room. They can be taken back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduler.deciding.seating import Take
from scheduler.decisions import Choice, DevicePick, Request
from scheduler.snapshot.columns import Snapshot


class Hold(NamedTuple):
    request: Request
    row: int
    takes: Sequence[Take]

    def as_choice(self, hosts: Snapshot, scores: Mapping[str, float]) -> Choice:
        host = hosts.trees[self.row]
        allocations: dict[str, dict[str, int]] = defaultdict(dict)
        revisions, picks = {host.uuid: host.revision}, []
        for row, number, amount, group, partner in self.takes:
            tree = hosts.trees[row]
            slot, revisions[tree.uuid] = tree.layout.slots[number], tree.revision
            held = allocations[tree.uuids[slot.provider]]
            held[slot.resource_class] = held.get(slot.resource_class, 0) + amount
            if slot.provider:
                position = tree.layout.positions[slot.provider] if tree.layout.positions else None
                pick = DevicePick(
                    provider_uuid=tree.uuids[slot.provider],
                    group=group,
                    address=position.address if position else None,
                    paired_with=None if partner is None else tree.uuids[tree.layout.slots[partner].provider],
                )
                picks.append(pick)
        return Choice(
            host_uuid=host.uuid,
            host_name=host.name,
            zone=self.request.zone or hosts.zones_of(host.layout)[0],
            revisions=revisions,
            allocations=allocations,
            devices=tuple(sorted(picks, key=lambda pick: pick.paired_with is not None)),
            scores=dict(scores),
        )


class Holds:
    def __init__(self, hosts: Snapshot) -> None:
        self._hosts = hosts
        self._stack: list[Hold] = []

    def __len__(self) -> int:
        return len(self._stack)

    def push(self, hold: Hold) -> None:
        self._apply(hold, 1)
        self._stack.append(hold)

    def pop(self) -> Hold:
        self._apply(hold := self._stack.pop(), -1)
        return hold

    def undo_to(self, length: int) -> None:
        while len(self) > length:
            self.pop()

    def keep(self) -> None:
        """They have been claimed."""
        self._stack.clear()

    def _apply(self, hold: Hold, sign: int) -> None:
        hosts, tree = self._hosts, self._hosts.trees[hold.row]
        hosts.census.count(hold.request, hold.row, sign)  # First, since it alone can fail.
        hosts.set_consumers(hold.row, tree.consumers + sign, tree.building + sign * hold.request.is_server)
        used: dict[int, dict[int, int]] = defaultdict(dict)
        for row, slot, amount, *_ in hold.takes:
            used[row][slot] = used[row].get(slot, hosts.trees[row].used[slot]) + sign * amount
        for row, amounts in used.items():
            hosts.set_used(row, amounts.items())
