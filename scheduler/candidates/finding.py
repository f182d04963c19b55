"""Candidates across the fleet: one from each tree in turn, until there are enough.

Trees that have the same layout and as much room as the query can use share one search.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rackwright_common.errors import Invalid
from scheduler.candidates.query import Query
from scheduler.candidates.scene import Scene
from scheduler.candidates.search import Budget, Search, TooMuchWork, Way
from scheduler.snapshot.columns import Snapshot

MAX_CANDIDATES = 100_000
MAX_AMOUNTS = 500_000  # Candidates times the amounts that the query asks for.
MAX_STEPS = 300_000
_STEPS_PER_FIND = 200  # Added for each search that succeeds, since every tree may need its own.
MAX_WITH_MAPPINGS = 1000


@dataclass(eq=False, slots=True)
class Pattern:
    """A way, which holds on every tree that shares its search."""

    scene: Scene
    way: Way
    givers: set[int] = field(init=False)  # The providers that it takes something from.

    def __post_init__(self) -> None:
        self.givers = {option.provider for _, option in self.way if option.takes}


class Candidate(NamedTuple):
    row: int
    pattern: Pattern


def find(
    hosts: Snapshot, query: Query, tree_rows: Mapping[str, int], *, shuffle: bool = False
) -> list[Candidate]:
    """`tree_rows` has the row of each provider that an in_tree names."""
    finder = _Finder(hosts, query, tree_rows, shuffle, every_mapping=False)
    size = sum(len(group.resources) or 1 for group in query.groups.values())
    bound = min(MAX_CANDIDATES, MAX_AMOUNTS // size)
    most = min(query.limit or bound + 1, bound + 1)
    if not finder.collect(most) and not (query.limit and finder.found):
        raise Invalid(
            "This query is too complex: its search was stopped. Give a limit, or use fewer different groups.",
            code="too_complex",
        )
    if len(finder.found) > bound:
        raise Invalid(f"This query has more than {bound} candidates. Give a lower limit.", code="too_complex")
    # Placement lists an allocation again for each other mapping. That is kept where it does no harm.
    if not query.limit and len(query.groups) > 1 and 0 < len(finder.found) <= MAX_WITH_MAPPINGS:
        mapped = _Finder(hosts, query, tree_rows, shuffle, every_mapping=True)
        if mapped.collect(MAX_WITH_MAPPINGS + 1) and len(mapped.found) <= min(bound, MAX_WITH_MAPPINGS):
            return mapped.found
    return finder.found


class _Patterns:
    """A search's results so far."""

    def __init__(self, scene: Scene, ways: Iterator[Way], budget: Budget) -> None:
        self._scene, self._ways, self._budget = scene, ways, budget
        self.known: list[Pattern] = []

    def more(self) -> bool:
        if way := next(self._ways, None):
            if not self.known:
                self._budget.spend(-_STEPS_PER_FIND)
            self.known.append(Pattern(self._scene, way))
        return way is not None


class _Finder:
    def __init__(
        self,
        hosts: Snapshot,
        query: Query,
        tree_rows: Mapping[str, int],
        shuffle: bool,
        *,
        every_mapping: bool,
    ) -> None:
        self._hosts, self._query, self._tree_rows = hosts, query, tree_rows
        self._shuffle, self._every_mapping, self._totals = shuffle, every_mapping, query.totals
        self._budget = Budget(MAX_STEPS)
        self._shared_seen: set[Hashable] = set()
        self.found: list[Candidate] = []

    def collect(self, most: int) -> bool:
        """False if the budget ran out first."""
        trees, turn, found = self._searches(), 0, self.found
        try:
            while True:
                productive = []
                for row, patterns in trees:
                    if turn < len(patterns.known) or patterns.more():
                        productive.append((row, patterns))
                        pattern = patterns.known[turn]
                        if not pattern.scene.shares or self._is_new(row, pattern):
                            found.append(Candidate(row, pattern))
                            if len(found) == most:
                                return True
                if not productive:
                    return True
                trees, turn = iter(productive), turn + 1
        except TooMuchWork:
            return False

    def _searches(self) -> Iterator[tuple[int, _Patterns]]:
        trees, numbers, named = self._hosts.trees, self._hosts.layouts.numbers, set(self._tree_rows.values())
        scenes: dict[int, tuple[Scene, list[int], dict[tuple[int, ...], _Patterns]] | None] = {}
        for row in self._rows():
            tree = trees[row]
            key = -1 - row if row in named or tree.layout.sharers else numbers[row]
            if key not in scenes:
                scene = Scene(self._hosts, row, self._query, self._tree_rows)
                useful = [self._totals[slot.resource_class] for slot in tree.layout.slots]
                scenes[key] = (scene, useful, {}) if all(pick.options for pick in scene.picks) else None
            if (entry := scenes[key]) is None:
                continue
            scene, useful, searches = entry
            if (patterns := searches.get(room := tuple(map(min, tree.largest, useful)))) is None:
                search = Search(
                    scene, [*room, *scene.lent_room], self._budget, every_mapping=self._every_mapping
                )
                patterns = searches[room] = _Patterns(scene, search.ways(), self._budget)
            yield row, patterns

    def _rows(self) -> Iterator[int]:
        """Those that the columns cannot rule out."""
        hosts, root_traits = self._hosts, self._query.root_traits
        possible = hosts.present.copy()
        for name, total in self._totals.items():
            if not hosts.sharing.lends(name):
                possible &= hosts.free(name) >= total
        if root_traits:
            possible &= hosts.layouts.column(
                ("root", root_traits), lambda layout: root_traits.admit(layout.traits[0])
            )
        for suffix, group in self._query.groups.items():
            if group.in_tree and not (suffix and hosts.trees[self._tree_rows[group.in_tree]].layout.sharers):
                possible &= hosts.marking([self._tree_rows[group.in_tree]])
        rows = np.flatnonzero(possible)
        if self._shuffle:
            np.random.default_rng().shuffle(rows)
        for start in range(0, len(rows), 256):
            yield from rows[start : start + 256].tolist()

    def _is_new(self, row: int, pattern: Pattern) -> bool:
        """What comes only from sharing providers is found from every tree that they share with."""
        scene = pattern.scene
        providers = {option.provider for _, option in pattern.way} if self._every_mapping else pattern.givers
        if not providers.isdisjoint(range(scene.own)) and not self._hosts.trees[row].layout.sharers:
            return True
        self._budget.spend(1)
        uuids = self._hosts.trees[row].uuids + scene.lenders
        parts = [
            (
                suffix if self._every_mapping else "",
                uuids[option.provider],
                scene.slots[slot].resource_class,
                n,
            )
            for suffix, option in pattern.way
            for slot, n in option.takes
        ]
        if self._every_mapping:  # A group without resources is mapped too.
            parts += [(suffix, uuids[option.provider], "", 0) for suffix, option in pattern.way]
        key = tuple(sorted(parts))
        is_new = key not in self._shared_seen
        self._shared_seen.add(key)
        return is_new
