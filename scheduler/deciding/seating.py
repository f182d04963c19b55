"""Choosing the providers that serve a request, on one host that it fits."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from scheduler.closeness.reach import Reach
from scheduler.deciding import room
from scheduler.deciding.fit import Fit, Need
from scheduler.decisions import DeviceAsk
from scheduler.positions import NIC_CLASS
from scheduler.snapshot.trees import Tree


class Take(NamedTuple):
    row: int  # Another than the host's, for something that is shared.
    slot: int
    amount: int
    group: int | None
    partner: int | None = None  # For a NIC: the slot of the device that it serves.


def seatings(fit: Fit, reaches: Sequence[Reach], row: int, gang: Sequence[Fit]) -> Iterator[list[Take]]:
    """The best first. `gang` is every part of the gang."""
    closest: dict[str, Sequence[Take]] = {}
    binding: set[str] = set()  # The classes for which no other way will do.
    for reach in reaches:
        if seats := reach.seats(row):
            found = {reach.name: _seated(fit, row, reach.name, dict.fromkeys(seats.slots))}
            if seats.nics:
                found[NIC_CLASS] = _seated(fit, row, NIC_CLASS, seats.nics)
            closest |= found
            binding.update(found if reach.is_required else ())
        elif reach.is_required:
            return

    def ways(name: str) -> Iterator[Sequence[Take]]:
        if name in closest:
            yield closest[name]
        # Another choice of devices can help only a part of the gang that asks for others.
        if name not in closest or (name not in binding and len(gang) > 1):
            taken = {take.slot for take in closest.get(name, ())}
            yield from (way for way in _ways(fit, row, name, gang) if {take.slot for take in way} != taken)

    for each in itertools.product(*(list(ways(name)) for name in fit.asks)):
        yield [take for way in each for take in way]


def _seated(fit: Fit, row: int, name: str, partners: Mapping[int, int | None]) -> list[Take]:
    """Shares slots that have been chosen among the class's asks."""
    tree, asks = fit.hosts.trees[row], fit.asks[name]
    options = [[slot for slot in _slots(fit, tree, ask) if slot in partners] for ask in asks]
    parts = _match(tree, asks, options)
    assert parts is not None
    return [Take(row, *part, partners[part[0]]) for part in parts]


def _ways(fit: Fit, row: int, name: str, gang: Sequence[Fit]) -> Iterator[Sequence[Take]]:
    tree, asks = fit.hosts.trees[row], fit.asks[name]
    if name in tree.layout.counted:
        # Devices that few of the gang's asks can use are given out first; failing that, each kind in turn.
        wanted, pools, seen = _demand(tree, name, gang), tree.layout.pools[name], []
        options = [sorted(_slots(fit, tree, ask), key=wanted.__getitem__) for ask in asks]
        for first in ((), *(pool.slots for pool in pools if len(pools) > 1 and len(gang) > 1)):
            ordered = [
                [*(slot for slot in each if slot in first), *(slot for slot in each if slot not in first)]
                for each in options
            ]
            parts = _fill(tree, asks[0], ordered[0]) if len(asks) == 1 else _match(tree, asks, ordered)
            if parts and parts not in seen:
                seen.append(parts)
                yield [Take(row, *part) for part in parts]
    for where in _whole(fit, row, name):
        yield [Take(*where, ask.count, ask.group) for ask in asks]


def _slots(fit: Fit, tree: Tree, ask: DeviceAsk) -> list[int]:
    return fit.slots(tree.layout, Need(ask.resource_class, ask.count, (ask.traits,)))


def _demand(tree: Tree, name: str, gang: Sequence[Fit]) -> Counter[int]:
    if len(tree.layout.pools[name]) == 1:
        return Counter()
    return Counter(slot for fit in gang for ask in fit.asks.get(name, ()) for slot in _slots(fit, tree, ask))


def _whole(fit: Fit, row: int, name: str) -> list[tuple[int, int]]:
    """The host's own providers, those with the least to spare first; then those that share with it."""
    trees, need = fit.hosts.trees, fit.needs[name][-1]
    tree = trees[row]
    own = [] if name in tree.layout.counted else sorted(fit.slots(tree.layout, need), key=tree.free)
    lenders = sorted(fit.lenders(tree.layout, name), key=lambda lender: -trees[lender[0]].free(lender[1]))
    places = dict.fromkeys([*((row, slot) for slot in own), *lenders])
    return [(where, slot) for where, slot in places if trees[where].largest[slot] >= need.amount]


def _fill(tree: Tree, ask: DeviceAsk, slots: Sequence[int]) -> list[tuple[int, int, int | None]] | None:
    """From one slot if that can be. But what a max_unit would strand in later rounds is drawn on first."""
    stranded = []
    if any(tree.layout.slots[slot].capped for slot in slots):
        later = room.most_rounds([(tree.free(slot), tree.largest[slot]) for slot in slots], ask.count) - 1
        stranded = [(slot, tree.free(slot) - later * tree.largest[slot]) for slot in slots]
    whole_first = sorted(slots, key=lambda slot: tree.largest[slot] < ask.count)
    taken, left = Counter[int](), ask.count
    for slot, most in (*stranded, *((slot, ask.count) for slot in whole_first)):
        if (amount := min(left, most, tree.largest[slot] - taken[slot])) > 0:
            taken[slot] += amount
            left -= amount
    return None if left else [(slot, amount, ask.group) for slot, amount in taken.items()]


def _match(
    tree: Tree, asks: Sequence[DeviceAsk], options: Sequence[Sequence[int]]
) -> list[tuple[int, int, int | None]] | None:
    holders: dict[int, list[int]] = defaultdict(list)  # From a slot to the ask of each unit that it serves.

    def place(ask: int, tried: set[int]) -> bool:
        suitable = [slot for slot in options[ask] if slot not in tried]
        for slot in suitable:
            if len(holders[slot]) < tree.largest[slot]:
                holders[slot].append(ask)
                return True
        tried.update(suitable)
        for slot in suitable:  # All are taken: see whether a holder can move to a device of another kind.
            for position, other in enumerate(holders[slot]):
                if place(other, tried):
                    holders[slot][position] = ask
                    return True
        return False

    if not all(place(number, set()) for number, ask in enumerate(asks) for _ in range(ask.count)):
        return None
    return [(slot, 1, asks[ask].group) for slot in sorted(holders) for ask in holders[slot]]
