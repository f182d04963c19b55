"""The search for room for a gang, when placing each on its best host leaves one out.

Hosts that differ in nothing that matters are tried once, and a state that has failed is not entered again.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from scheduler.deciding.attempt import Attempt
from scheduler.deciding.domains import HOST
from scheduler.deciding.holds import Hold
from scheduler.deciding.room import loans_in_all
from scheduler.snapshot.columns import Amounts, Mask

_NEAR_THE_END = 32


def search(attempt: Attempt, order: Sequence[int]) -> list[Hold] | None:
    """A place for each member, or None if there is no way. `order` has their parts. Nothing stays held."""
    try:
        return _Search(attempt, order).run() if _outlook(attempt, order) else None
    finally:
        attempt.clear()


def demand(attempt: Attempt, members: Sequence[int]) -> dict[str, int]:
    """The members' sum of each class that only hosts' own providers can give."""
    totals: dict[str, int] = {}
    for part in set(members):
        fit = attempt.sieves[part].fit
        for name in fit.needs:
            if not attempt.hosts.sharing.lends(name):
                totals[name] = totals.get(name, 0) + fit.total(name) * members.count(part)
    return totals


def _outlook(attempt: Attempt, waiting: Sequence[int]) -> dict[int, Amounts] | None:
    """The room for each part that is waiting, or None if that is plainly too little."""
    rooms = {}
    for part in dict.fromkeys(waiting):
        narrowing, sieve = attempt.narrow(part), attempt.sieves[part]
        rooms[part] = attempt.room(part, narrowing)
        most = rooms[part].sum()
        if any(map(attempt.hosts.sharing.lends, sieve.fit.needs)):
            attempt.spend(narrowing.fitting.sum() / 50)  # Loans are counted host by host.
            most = min(most, sieve.room(narrowing, "none").sum() + loans_in_all(sieve.fit, narrowing.fitting))
        if most < waiting.count(part):
            return None
    usable: Mask = np.any(list(rooms.values()), axis=0)
    if any(
        attempt.hosts.free(name)[usable].sum() < total for name, total in demand(attempt, waiting).items()
    ):
        return None
    if not _large_ones_fit(attempt, waiting, usable):
        return None
    if attempt.spread and (limit := attempt.gang.spread_limit):
        reachable = attempt.spread.sums(usable.astype(np.float64)) > 0
        return rooms if (limit - attempt.crowd)[reachable].sum() >= len(waiting) else None
    return rooms


def _large_ones_fit(attempt: Attempt, waiting: Sequence[int], usable: Mask) -> bool:
    """A host with 8 GPUs holds only one member that needs 5 or more, whatever their kinds."""
    counts = Counter(waiting)
    for name in demand(attempt, waiting):
        fits = {part: attempt.sieves[part].fit for part in counts}
        sizes = {part: fit.total(name) for part, fit in fits.items() if name in fit.needs}
        free = attempt.hosts.free(name)[usable]
        for size in set(sizes.values()):
            if (free // size).sum() < sum(counts[part] for part in sizes if sizes[part] >= size):
                return False
    return True


class _Search:
    def __init__(self, attempt: Attempt, order: Sequence[int]) -> None:
        self._attempt, self._order = attempt, order
        self._numbers: dict[Hashable, int] = {}
        self._state = self._first_states()  # Rows with the same number are interchangeable.
        self._histories: dict[int, tuple[int, tuple[Any, ...]]] = {}
        self._undo: list[tuple[int, int]] = []

    def run(self) -> list[Hold] | None:
        failed: set[tuple[int, ...]] = set()
        stack = [self._options()]
        while stack:
            if (hold := next(stack[-1], None)) is None:
                failed.add(self._position())
                stack.pop()
                if stack:
                    self._take_back()
                continue
            self._put(hold)
            if len(self._undo) == len(self._order):
                return list(self._attempt.placed)
            stack.append(iter(()) if self._position() in failed else self._options())
        return None

    def _options(self) -> Iterator[Hold]:
        """Tightest first, which wastes the least."""
        attempt, waiting = self._attempt, self._order[len(self._undo) :]
        # Far from the end, looking at every kind for every member would use up the steps.
        midway = (
            len(waiting) > _NEAR_THE_END and self._undo and self._order[len(self._undo) - 1] == waiting[0]
        )
        if not (rooms := _outlook(attempt, [part for part in waiting if not midway or part == waiting[0]])):
            return iter(())
        room = rooms[waiting[0]]
        rows = np.flatnonzero(room)
        rows = rows[np.unique(self._state[rows], return_index=True)[1]]
        crowd = [attempt.crowd[attempt.spread.of[rows]]] if attempt.spread else []
        return (
            hold
            for row in rows[np.lexsort([room[rows], *crowd])]
            for hold in attempt.ways(waiting[0], int(row))
        )

    def _put(self, hold: Hold) -> None:
        self._attempt.spend(0.25)
        self._attempt.put(hold)
        row, part = hold.row, self._order[len(self._undo)]
        self._undo.append((row, before := int(self._state[row])))
        # The order in which members came to a host makes no difference.
        takes = [(take.row if take.row != row else -1, take.slot, take.amount) for take in hold.takes]
        first, held = self._histories.get(before, (before, ()))
        history = first, tuple(sorted([*held, (part, *takes)]))
        self._state[row] = number = self._number(history)
        self._histories[number] = history

    def _take_back(self) -> None:
        row, self._state[row] = self._undo.pop()
        self._attempt.take_back()

    def _position(self) -> tuple[int, ...]:
        return tuple(sorted(self._state[list({row for row, _ in self._undo})].tolist()))

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _first_states(self) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
        attempt, hosts = self._attempt, self._attempt.hosts
        narrowings = [attempt.narrow(part) for part in range(len(attempt.sieves))]
        rooms = [attempt.room(*each) for each in enumerate(narrowings)]
        columns = [
            *rooms,
            *(limit for each in narrowings for limit in each.limits),
            hosts.instances,
            hosts.io_ops,
        ]
        columns += [group.on_host for sieve in attempt.sieves if (group := hosts.census.group(sieve.request))]
        if attempt.spread and attempt.spread.key != HOST:
            columns.append(attempt.spread.of.astype(np.float64))
        classes = {name for sieve in attempt.sieves for name in sieve.fit.needs}
        state, rows = np.zeros(len(hosts), np.intp), np.flatnonzero(np.any(rooms, axis=0))
        attempt.spend(len(rows) / 100)
        for row, values in zip(rows.tolist(), np.stack(columns, axis=1)[rows].tolist(), strict=True):
            tree = hosts.trees[row]
            offers = [
                (number, slot, tree.layout.traits[slot.provider], tree.free(number), tree.largest[number])
                for number, slot in enumerate(tree.layout.slots)
                if slot.resource_class in classes
            ]
            state[row] = self._number(
                (*values, *offers, tree.layout.positions, *hosts.sharing.reached_from(tree.layout))
            )
        return state
