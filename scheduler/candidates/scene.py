"""A tree with the providers that share with it, and which of them suit each part of a query."""

import functools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from scheduler.candidates.query import Group, Query
from scheduler.snapshot.columns import Snapshot
from scheduler.snapshot.trees import Slot


class Option(NamedTuple):
    provider: int
    takes: tuple[tuple[int, int], ...]  # Slots and amounts.


class Pick(NamedTuple):
    """One choice of a provider: for a group with a suffix, or for one class of the group without."""

    suffix: str
    options: tuple[Option, ...]


class Scene:
    """It holds for every tree with the layout. Providers and slots are numbered with the tree's own first."""

    def __init__(self, hosts: Snapshot, row: int, query: Query, tree_rows: Mapping[str, int]) -> None:
        layout = hosts.trees[row].layout
        self.query, self._hosts, self._tree_rows = query, hosts, tree_rows
        self.own = len(layout.parents)
        self.places = [(row, provider) for provider in range(self.own)]
        self.slots = list(layout.slots)
        self.lent_room: list[int] = []
        for sharer in hosts.sharing.reached_from(layout):
            if sharer.row != row:
                tree = hosts.trees[sharer.row]
                for number, slot in enumerate(tree.layout.slots):
                    if slot.provider == sharer.provider:
                        self.slots.append(slot._replace(provider=len(self.places)))
                        self.lent_room.append(tree.largest[number])
                self.places.append(sharer)
        self.lenders = tuple(hosts.trees[row].uuids[provider] for row, provider in self.places[self.own :])
        self.shares = bool(self.lenders or layout.sharers)  # Then other scenes have some of its providers.
        self.traits = [hosts.trees[row].layout.traits[provider] for row, provider in self.places]
        self._aggregates = [hosts.trees[row].layout.aggregates[provider] for row, provider in self.places]
        self._slot_at: dict[tuple[int, str], tuple[int, Slot]] = {
            slot[:2]: (n, slot) for n, slot in enumerate(self.slots)
        }
        self.picks = list(self._picks())

    @functools.cached_property
    def lineages(self) -> list[set[int]]:
        """Each provider, and those of the scene that are above it."""
        number_of = {place: number for number, place in enumerate(self.places)}
        found: list[set[int]] = []
        for row, start in self.places:
            parents, line = self._hosts.trees[row].layout.parents, set()
            provider: int | None = start
            while provider is not None:
                line.add(number_of.get((row, provider), -1))
                provider = parents[provider]
            found.append(line)
        return found

    def _picks(self) -> Iterator[Pick]:
        if group := self.query.groups.get(""):
            suitable = [provider for provider in range(len(self.places)) if self._may_help(provider, group)]
            for resource in group.resources:
                yield Pick("", self._options(suitable, (resource,)))
        options: dict[Group, tuple[Option, ...]] = {}
        for suffix, group in self.query.groups.items():
            if suffix:
                if group not in options:
                    suitable = [
                        provider for provider in range(len(self.places)) if self._suits(provider, group)
                    ]
                    options[group] = self._options(suitable, group.resources)
                yield Pick(suffix, options[group])

    def _options(self, providers: list[int], resources: tuple[tuple[str, int], ...]) -> tuple[Option, ...]:
        options = []
        for provider in providers:
            takes = [
                (found[0], amount)
                for name, amount in resources
                if (found := self._slot_at.get((provider, name))) and found[1].allows(amount)
            ]
            if len(takes) == len(resources):
                options.append(Option(provider, tuple(takes)))
        return tuple(options)

    def _suits(self, provider: int, group: Group) -> bool:
        in_tree = not group.in_tree or self._tree_rows[group.in_tree] == self.places[provider][0]
        return (
            in_tree
            and group.traits.admit(self.traits[provider])
            and group.aggregates.admit(self._aggregates[provider])
        )

    def _may_help(self, provider: int, group: Group) -> bool:
        """For the group without a suffix, where a root's aggregates count for its whole tree."""
        is_own, mine, roots = provider < self.own, self._aggregates[provider], self._aggregates[0]
        if group.in_tree and not (is_own and self._tree_rows[group.in_tree] == self.places[0][0]):
            return False
        if not (group.aggregates.are_met(mine) or (is_own and group.aggregates.are_met(roots))):
            return False
        return group.aggregates.forbidden.isdisjoint(mine | roots) and group.traits.forbidden.isdisjoint(
            self.traits[provider]
        )
