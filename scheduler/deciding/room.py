"""How many members of a request each host's free resources have room for."""

import bisect
import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from scheduler.deciding.fit import Fit, Need
from scheduler.snapshot.columns import Amounts, Mask
from scheduler.snapshot.trees import Layout

# What is shared can count towards every host that may use it, which gives a ceiling; towards only one, so
# that the sum can really be had; or not at all.
Loans = Literal["to each", "once", "none"]


def on_each(fit: Fit, most: Amounts, loans: Loans) -> Amounts:
    """`most` is what the filters allow."""
    hosts, room, fitting = fit.hosts, most, most > 0
    # What is shared comes last, when it is known how much of it each host could use.
    for name, needs in sorted(fit.needs.items(), key=lambda item: hosts.sharing.lends(item[0])):
        own = np.full(len(hosts), np.inf)
        for need in needs:
            parts, whole = fit.available("free", need)
            in_parts = 0.0 if parts is None else parts // need.amount
            own = np.minimum(own, np.maximum(in_parts, 0.0 if whole is None else whole // fit.total(name)))
        uneven = fitting & hosts.layouts.column(("uneven", name), functools.partial(_is_uneven, name))
        for row in np.flatnonzero(fitting if hosts.sharing.lends(name) else uneven).tolist():
            own[row] = _slot_by_slot(fit, row, name)
        room = np.minimum(
            room,
            _with_loans(fit, name, own, room, loans == "once")
            if hosts.sharing.lends(name) and loans != "none"
            else own,
        )
    return room


def loans_in_all(fit: Fit, fitting: Mask) -> float:
    """The most members that sharing providers can serve."""
    hosts = fit.hosts
    layouts = [hosts.layouts.values[number] for number in np.unique(hosts.layouts.index[fitting])]
    lenders = {
        (name, *lender) for name in fit.needs for layout in layouts for lender in fit.lenders(layout, name)
    }
    return sum(hosts.trees[row].free(slot) // fit.total(name) for name, row, slot in lenders)


def most_rounds(supplies: Sequence[tuple[float, float]], need: int) -> int:
    """How often `need` can be drawn from supplies that each have a total, and a most for one round."""
    ceiling = int(min(sum(total for total, _ in supplies) // need, 2**62))

    def fails(rounds: int) -> bool:
        return sum(min(total, rounds * most) for total, most in supplies) < rounds * need

    return bisect.bisect_left(range(1, ceiling + 1), True, key=fails)


def _is_uneven(name: str, layout: Layout) -> bool:
    """Whether the sum of what is free says too little."""
    slots = [layout.slots[slot] for pool in layout.pools.get(name, ()) for slot in pool.slots]
    return len(slots) > 1 and (name not in layout.counted or any(slot.capped for slot in slots))


def _slot_by_slot(fit: Fit, row: int, name: str) -> int:
    """Without what the tree itself shares, which counts among the loans."""
    tree = fit.hosts.trees[row]
    lent = {slot for lender, slot in fit.lenders(tree.layout, name) if lender == row}

    def supplies(need: Need) -> list[tuple[int, int]]:
        return [
            (tree.free(slot), tree.largest[slot]) for slot in fit.slots(tree.layout, need) if slot not in lent
        ]

    if name in tree.layout.counted:
        return min(most_rounds(supplies(need), need.amount) for need in fit.needs[name])
    whole = fit.needs[name][-1]
    return sum(free // whole.amount for free, largest in supplies(whole) if largest >= whole.amount)


def _with_loans(fit: Fit, name: str, own: Amounts, useful: Amounts, share_once: bool) -> Amounts:
    trees, amount, room = fit.hosts.trees, fit.total(name), own.copy()
    left: dict[tuple[int, int], float] = {}
    for row in np.flatnonzero(useful > own).tolist():
        for lender, slot in fit.lenders(trees[row].layout, name):
            if trees[lender].largest[slot] >= amount:
                loan = min(
                    left.setdefault((lender, slot), trees[lender].free(slot) // amount),
                    useful[row] - room[row],
                )
                room[row] += loan
                left[lender, slot] -= loan * share_once
    return room
