"""The closest set of one host's free devices, and a NIC for each."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.closeness.wiring import Matrix, Wiring
from scheduler.positions import Level

Flags = tuple[bool, ...]
_MOST_SETS = 20_000  # Every choice among 16 devices that all differ is within this.
_MOST_WORK = 20_000_000


class Terms(NamedTuple):
    size: int
    nics: int = 0
    within: Level = Level.HOST
    nics_within: Level = Level.HOST
    # For asks that differ in traits: some devices, and the least that must be taken of them.
    quotas: tuple[tuple[Flags, int], ...] = ()

    @property
    def nics_each(self) -> int:
        return -(-self.nics // self.size)


class Found(NamedTuple):
    devices: tuple[int, ...]
    nics: tuple[tuple[int, int], ...]  # Each with the device that it serves.


@functools.lru_cache(4096)
def closest(wiring: Wiring, free: Flags, usable: Flags, free_nics: Flags, terms: Terms) -> Found | None:
    """`usable` are those of `free` that the request may take."""
    nics = np.array(free_nics, np.float32)
    sets = _every_set(wiring, usable, terms)
    if sets is None:
        sets = np.array(list(_grown_sets(wiring, usable, nics, terms)), np.float32).reshape(-1, wiring.size)
    sets = sets[_allowed(wiring, sets, nics, terms)]
    if not len(sets):
        return None
    left = np.array(free, np.float32) - sets
    best = np.lexsort(list(_costs(wiring, sets, left, nics, terms))[::-1])[0]
    devices = tuple(np.flatnonzero(sets[best]).tolist())
    return Found(devices, _paired(wiring, devices, left[best], free_nics, terms))


def _costs(
    wiring: Wiring, sets: Matrix, left: Matrix, nics: Matrix, terms: Terms
) -> Iterator[NDArray[np.generic]]:
    """A value for each set, where less is better. The weightiest comes first."""

    def over_pairs(chosen: Matrix, values: NDArray[np.generic]) -> Matrix:
        total: Matrix = ((chosen @ values.astype(np.float32)) * chosen).sum(axis=1)
        return total

    for level in (Level.HOST, Level.NUMA, Level.HOST_BRIDGE, Level.SWITCH):  # The farthest pair.
        yield over_pairs(sets, wiring.levels >= level) > 0
    yield over_pairs(sets, wiring.levels)
    yield -over_pairs(sets, wiring.links)
    for depth in range(1, wiring.deepest + 1) if terms.nics else ():
        yield -_served(wiring, sets, nics, depth, terms)
    yield -over_pairs(sets, wiring.depths)
    # Fragmentation: what stays free should be close together too.
    yield -over_pairs(left, (Level.HOST - wiring.levels) * (1 - np.eye(wiring.size)) + wiring.depths)


def _served(wiring: Wiring, sets: Matrix, nics: Matrix, depth: int, terms: Terms) -> Matrix:
    """How many NICs each set can have at that depth or nearer. In a tree, all depths' best go together."""
    devices_in, nics_in = wiring.cells(depth)
    each = np.minimum(sets @ devices_in * terms.nics_each, nics @ nics_in)
    served: Matrix = np.minimum(each.sum(axis=1), terms.nics)
    return served


def _allowed(wiring: Wiring, sets: Matrix, nics: Matrix, terms: Terms) -> NDArray[np.bool_]:
    allowed: NDArray[np.bool_] = (sets @ wiring.groups(terms.within)).max(axis=1) == terms.size
    if terms.nics:
        allowed &= _served(wiring, sets, nics, terms.nics_within.depth, terms) == terms.nics
    for among, least in terms.quotas:
        allowed &= sets @ np.array(among, np.float32) >= least
    return allowed


def _every_set(wiring: Wiring, usable: Flags, terms: Terms) -> Matrix | None:
    """A row for each, or None if they are too many. Equal devices are counted, never permuted."""
    alike = defaultdict(list)
    for device in np.flatnonzero(usable).tolist():
        alike[wiring.twins[device], *(among[device] for among, _ in terms.quotas)].append(device)
    sets, later = np.zeros((1, wiring.size), np.float32), sum(usable)
    for devices in reversed(alike.values()):  # So that a tie goes to the lowest numbers.
        later, missing, parts = later - len(devices), terms.size - sets.sum(axis=1), []
        for taken in range(min(len(devices), terms.size), -1, -1):
            parts.append(sets[(missing >= taken) & (missing - taken <= later)])
            parts[-1][:, devices[:taken]] = 1
        if len(sets := np.concatenate(parts)) > min(_MOST_SETS, _MOST_WORK // wiring.size**2):
            return None
    return sets


def _grown_sets(wiring: Wiring, usable: Flags, nics: Matrix, terms: Terms) -> Iterator[Sequence[bool]]:
    """From each device outwards, within what is required. If one ask can be met, one of these meets it."""
    devices_in, nics_in = wiring.cells(terms.nics_within.depth)
    cell_of = devices_in.argmax(axis=1).tolist()
    required = terms.nics_within < Level.HOST
    room = ((nics @ nics_in) // terms.nics_each).tolist() if required else [terms.size]
    for group in wiring.groups(terms.within).T:
        members = np.flatnonzero(group * np.array(usable))
        for seed in {wiring.twins[device]: device for device in members.tolist()}.values():
            outwards = members[np.lexsort((-wiring.depths[seed, members], wiring.levels[seed, members]))]
            chosen, taken = [False] * wiring.size, Counter[int]()
            for device in outwards.tolist():
                if taken.total() < terms.size and taken[cell_of[device]] < room[cell_of[device]]:
                    chosen[device] = True
                    taken[cell_of[device]] += 1
            yield chosen


def _paired(
    wiring: Wiring, devices: Sequence[int], left: Matrix, free_nics: Flags, terms: Terms
) -> tuple[tuple[int, int], ...]:
    """Nearest first. Of equally near NICs, those that the devices left free would miss least."""
    if not terms.nics:
        return ()
    depths, missed = wiring.nic_depths.tolist(), (wiring.nic_depths * left[:, None]).max(axis=0).tolist()
    pairs = sorted(
        (-depths[device][nic], missed[nic], nic, device)
        for device in devices
        for nic, is_free in enumerate(free_nics)
        if is_free
    )
    serves, load = dict[int, int](), Counter[int]()
    for _, _, nic, device in pairs:
        if len(serves) < terms.nics and nic not in serves and load[device] < terms.nics_each:
            serves[nic] = device
            load[device] += 1
    return tuple(sorted(serves.items(), key=lambda pair: pair[::-1]))
