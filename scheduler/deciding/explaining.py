"""Telling what a narrowing did: how many hosts each constraint removed, and which came nearest."""

import numpy as np

from scheduler.deciding.filtering import Narrowing
from scheduler.decisions import Explanation, Lack, Miss, Step
from scheduler.snapshot.columns import Snapshot


def explain(hosts: Snapshot, narrowing: Narrowing) -> Explanation:
    fitting = hosts.present
    left = total = int(np.count_nonzero(fitting))
    steps, fit = [], int(np.count_nonzero(narrowing.fitting))
    for verdict, passes in narrowing.verdicts:
        if left == fit:
            break
        before, fitting = fitting, fitting & passes
        if removed := left - int(np.count_nonzero(fitting)):
            left -= removed
            most = None if verdict.free is None or left else max(0, int(verdict.free[before].max()))
            step = Step(
                constraint=verdict.constraint,
                lacking=verdict.lacking,
                removed=removed,
                left=left,
                most_free=most,
                best=verdict.best(before) if verdict.best and not left else None,
            )
            steps.append(step)
    miss = _nearest_miss(hosts, narrowing) if steps else None
    return Explanation(
        summary=_summary(total, left, steps), hosts=total, steps=tuple(steps), nearest_miss=miss
    )


def _nearest_miss(hosts: Snapshot, narrowing: Narrowing) -> Miss:
    """Each failure counts 1, less a little for each part of a shortage that the host does have.

    A host that the request names comes before all others.
    """
    rows = np.flatnonzero(hosts.present & ~narrowing.fitting)
    distance, share = np.zeros(len(rows)), 1 / (len(narrowing.verdicts) + 1)
    for verdict, passes in narrowing.verdicts:
        if (fails := ~passes[rows]).any():
            if verdict.free is None or not verdict.needed:
                distance += fails * (len(narrowing.verdicts) if verdict.constraint == "host" else 1)
            else:
                distance += fails * (1 - share * np.minimum(verdict.free[rows] / verdict.needed, 1))
    row = rows[distance.argmin()]
    lacks = (
        Lack(
            constraint=verdict.constraint,
            lacking=verdict.lacking,
            free=None if verdict.free is None else max(0, int(verdict.free[row])),
            needed=verdict.needed,
        )
        for verdict, passes in narrowing.verdicts
        if not passes[row]
    )
    return Miss(host=hosts.trees[row].name, lacks=tuple(lacks))


def _summary(total: int, left: int, steps: list[Step]) -> str:
    if not total:
        return "No host fits: none has joined yet."
    hosts = f"{total} host{'s' if total > 1 else ''}"
    outcome = f"{left} of {hosts} fit{'s' if left == 1 else ''}" if left else "No host fits"
    return f"{outcome}. Ruled out: {'; '.join(map(str, steps))}." if steps else f"{outcome}."
