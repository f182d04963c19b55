"""Choosing the hosts that later requests must leave alone, so that a waiting one gets its turn."""

import numpy as np

from scheduler.deciding.filtering import EARMARKED, Sieve
from scheduler.deciding.fit import Fit, Need
from scheduler.snapshot.columns import Amounts
from scheduler.vocabulary import is_countable


def choose(sieve: Sieve) -> tuple[str, ...] | None:
    """The emptiest of those that suit it. None if it would not fit even if every host were empty."""
    hosts, fit, request = sieve.hosts, sieve.fit, sieve.request
    room = at_best = np.where(hosts.present, float(request.count), 0.0)
    is_open, crowding = hosts.present.copy(), np.zeros(len(hosts))
    for verdict, passes in sieve.narrow().verdicts:
        if verdict.constraint == EARMARKED:
            is_open &= passes
        elif verdict.free is None and verdict.best is None:  # A host is kept only for its resources.
            allowed = np.where(passes, np.inf if verdict.room is None else np.maximum(verdict.room, 0), 0.0)
            room = np.minimum(room, allowed)
            if not callable(verdict.passes):  # One that looks at a host may go by its load.
                at_best = np.minimum(at_best, allowed if verdict.when_empty is None else verdict.when_empty)
    for name, needs in fit.needs.items():
        if not hosts.sharing.lends(name):
            for need in needs:
                members = _when_empty(fit, need) // need.amount
                room, at_best = np.minimum(room, members), np.minimum(at_best, members)
            crowding += np.maximum(0.0, 1 - hosts.free(name) / fit.total(name))
            crowding += hosts.taken(name) / np.maximum(hosts.promised(name), 1) / 100
    if np.maximum(at_best, 0).sum() < request.count:
        return None
    if room.sum() < request.count:  # It waits for particular workloads to end, which no kept host hastens.
        return ()
    rows = np.flatnonzero(is_open & (room > 0))
    rows = rows[crowding[rows].argsort(kind="stable")]
    needed = int(np.searchsorted(room[rows].cumsum(), request.count)) + 1
    return tuple(hosts.trees[row].name for row in rows[: needed * request.earmarks].tolist())


def _when_empty(fit: Fit, need: Need) -> Amounts:
    """A device that a guest holds is reserved, so devices are counted whatever their state."""
    hosts, name = fit.hosts, need.resource_class
    layouts = hosts.layouts.values
    suiting = np.array([len(fit.slots(layout, need)) for layout in layouts], np.float64)[hosts.layouts.index]
    if not is_countable(name):
        return np.where(suiting > 0, hosts.capacity(name), 0.0)
    slots = [sum(len(pool.slots) for pool in layout.pools.get(name, ())) for layout in layouts]
    return np.asarray(hosts.promised(name) * suiting / np.maximum(np.array(slots)[hosts.layouts.index], 1))
