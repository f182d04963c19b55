"""Ranking the hosts that fit."""

from collections.abc import Mapping

import numpy as np

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.snapshot import Mask, Snapshot


def rank(
    hosts: Snapshot,
    request: Request,
    fitting: Mask,
    weighers: Mapping[str, Weigher],
    most: int,
    random: np.random.Generator,
) -> list[tuple[int, dict[str, float]]]:
    """The best rows, each with its score per weigher. Ties fall at random, to spread them."""
    rows = np.flatnonzero(fitting)
    scores = {}
    total = np.zeros(len(rows))
    for name, weigher in weighers.items():
        values = weigher.weigh(hosts, request)[rows].astype(np.float64)
        low = values.min() if weigher.floor is None else weigher.floor
        spread = values.max() - low
        scores[name] = (values - low) * (weigher.multiplier / spread if spread > 0 else 0.0)
        total += scores[name]
    ranked = []
    for _ in range(min(most, len(rows))):
        ties = np.flatnonzero(total == total.max())
        best = ties[random.integers(len(ties))]
        ranked.append((int(rows[best]), {name: float(column[best]) for name, column in scores.items()}))
        total[best] = -np.inf
    return ranked
