"""Ranking the hosts that fit."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.snapshot.columns import Amounts, Mask, Snapshot


class Ranking:
    """`total` and each of the `parts` have an entry for each of `rows`."""

    def __init__(
        self, hosts: Snapshot, request: Request, fitting: Mask, weighers: Mapping[str, Weigher]
    ) -> None:
        self.rows: NDArray[np.intp] = np.flatnonzero(fitting)
        self.total = np.zeros(len(self.rows))
        self._names, self._parts = weighers.keys(), dict[str, Amounts]()
        for name, weigher in weighers.items():
            multiplier = weigher.multiplier(hosts)
            if isinstance(multiplier, np.ndarray):
                multiplier = multiplier.take(self.rows)
            elif not multiplier:
                continue
            if (column := weigher.weigh(hosts, request)) is None:
                continue
            values = np.asarray(column, np.float64).take(self.rows)
            low = values.min() if weigher.floor is None else weigher.floor
            if (spread := values.max() - low) > 0:
                if low:
                    values -= low
                np.maximum(values, 0.0, out=values)
                values *= multiplier / spread
                self._parts[name] = values
                self.total += values

    def best_first(self, random: np.random.Generator, among: Mask | None = None) -> Iterator[int]:
        """Rows. Ties fall at random, to spread them."""
        total = self.total.copy() if among is None else np.where(among.take(self.rows), self.total, -np.inf)
        while (top := total.max()) > -np.inf:
            ties = np.flatnonzero(total == top)
            best = ties[random.integers(len(ties))] if len(ties) > 1 else ties[0]
            yield int(self.rows[best])
            total[best] = -np.inf

    def scores(self, row: int) -> dict[str, float]:
        place = self.rows.searchsorted(row)
        return dict.fromkeys(self._names, 0.0) | {
            name: part.item(place) + 0.0 for name, part in self._parts.items()
        }
