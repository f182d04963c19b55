"""How one kind of machine connects its devices of one class, and its NICs, as matrices."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from scheduler.positions import Level, Position

Matrix = NDArray[np.float32]  # Of small whole numbers.
Path = tuple[int, ...]
_MOST_CLIQUES = 256


class Wiring:
    """Equal machines share one. Devices and NICs are each numbered from 0."""

    def __init__(self, paths: Sequence[Path], nic_paths: Sequence[Path], links: Sequence[Path]) -> None:
        self.paths, self.nic_paths = paths, nic_paths
        self.size = len(paths)
        self.deepest = max(map(len, (*paths, *nic_paths)))
        self.links = np.array(links, np.float32) if links else np.zeros((self.size,) * 2, np.float32)
        self._cells: dict[int, tuple[Matrix, Matrix]] = {}

    def cells(self, depth: int) -> tuple[Matrix, Matrix]:
        """The branches of the PCI tree at a depth, as columns that mark their devices and their NICs."""
        if depth not in self._cells:
            keys = [path[:depth] if len(path) >= depth else n for n, path in enumerate(self.paths)]
            nic_keys = [path[:depth] if len(path) >= depth else None for path in self.nic_paths]
            cells = list(dict.fromkeys(keys))
            self._cells[depth] = _marking(keys, cells), _marking(nic_keys, cells)
        return self._cells[depth]

    def groups(self, level: Level) -> Matrix:
        """A column for each largest set of devices that are all this close."""
        return self._cliques if level == Level.NVLINK else self.cells(level.depth)[0]

    @functools.cached_property
    def depths(self) -> Matrix:
        """How much of their paths each two devices share."""
        shared = self._shared(0)
        np.fill_diagonal(shared, 0)
        return shared

    @functools.cached_property
    def nic_depths(self) -> Matrix:
        return self._shared(1)

    @functools.cached_property
    def levels(self) -> Matrix:
        levels = np.where(self.links > 0, Level.NVLINK, np.maximum(Level.HOST - self.depths, Level.SWITCH))
        np.fill_diagonal(levels, 0)
        return levels.astype(np.float32)

    @functools.cached_property
    def twins(self) -> list[int]:
        """For each device, the first that is wired exactly as it is."""
        firsts: dict[Path, list[int]] = {}
        twins = []
        for device, path in enumerate(self.paths):
            known = firsts.setdefault(path, [])
            twin = next((other for other in known if self._linked_alike(device, other)), device)
            if twin == device:
                known.append(device)
            twins.append(twin)
        return twins

    def _linked_alike(self, one: int, other: int) -> bool:
        return set(np.flatnonzero(self.links[one] != self.links[other]).tolist()) <= {one, other}

    def _shared(self, side: int) -> Matrix:
        total = np.zeros((self.size, len(self.cells(0)[side])), np.float32)
        for depth in range(1, self.deepest + 1):
            total += self.cells(depth)[0] @ self.cells(depth)[side].T
        return total

    @functools.cached_property
    def _cliques(self) -> Matrix:
        peers = [frozenset(np.flatnonzero(row).tolist()) for row in self.links]
        linked = frozenset(device for device, each in enumerate(peers) if each)
        found = list(itertools.islice(_extend(frozenset(), linked, frozenset(), peers), _MOST_CLIQUES))
        found += [frozenset([device]) for device in set(range(self.size)).difference(*found)]
        return np.array([[device in each for each in found] for device in range(self.size)], np.float32)


@functools.lru_cache(1024)
def of(devices: tuple[Position, ...], nics: tuple[Position, ...]) -> Wiring:
    """Addresses are left behind, and so are bridges that lead to only one device."""
    paths = [each.path for each in (*devices, *nics)]
    users = Counter(path[:depth] for path in paths for depth in range(1, len(path) + 1))
    number = {branch: n for n, branch in enumerate(branch for branch in users if users[branch] > 1)}
    plain = tuple(
        tuple(number[path[:depth]] for depth in range(1, len(path) + 1) if path[:depth] in number)
        for path in paths
    )
    return _interned(plain[: len(devices)], plain[len(devices) :], _links(devices))


_interned = functools.lru_cache(1024)(Wiring)


def _links(devices: Sequence[Position]) -> tuple[Path, ...]:
    if not any(each.fabric or each.links for each in devices):
        return ()

    def between(one: Position, other: Position) -> int:
        direct = max(dict(one.links).get(other.address, 0), dict(other.links).get(one.address, 0))
        return 0 if one is other else direct or int(one.fabric is not None and one.fabric == other.fabric)

    return tuple(tuple(between(one, other) for other in devices) for one in devices)


def _marking(keys: Sequence[object], cells: Sequence[object]) -> Matrix:
    marks, column = np.zeros((len(keys), len(cells)), np.float32), {cell: n for n, cell in enumerate(cells)}
    for row, key in enumerate(keys):
        if key in column:
            marks[row, column[key]] = 1
    return marks


def _extend(
    clique: frozenset[int], open_: frozenset[int], tried: frozenset[int], peers: Sequence[frozenset[int]]
) -> Iterator[frozenset[int]]:
    """Bron and Kerbosch's search for maximal cliques, with a pivot."""
    if not open_ and not tried:
        yield clique
        return
    pivot = max(open_ | tried, key=lambda device: len(peers[device] & open_))
    for device in sorted(open_ - peers[pivot]):
        yield from _extend(clique | {device}, open_ & peers[device], tried & peers[device], peers)
        open_, tried = open_ - {device}, tried | {device}
