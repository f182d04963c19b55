"""How close a request's devices can be, on all hosts at once; and which they are, on one."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.closeness import search, wiring
from scheduler.closeness.search import Flags, Terms
from scheduler.closeness.wiring import Matrix, Wiring
from scheduler.deciding.fit import Fit, Need
from scheduler.decisions import Nearness
from scheduler.interfaces import Verdict
from scheduler.positions import NIC_CLASS, Level
from scheduler.snapshot.columns import Amounts, Mask
from scheduler.snapshot.trees import Layout


class _Plan(NamedTuple):
    """All that tells one layout from another, for one request."""

    wiring: Wiring
    usable: Flags
    usable_nics: Flags


class _Hosts(NamedTuple):
    """Those with one plan. The matrices have a row for each, which marks what is free and usable."""

    rows: NDArray[np.intp]
    wiring: Wiring
    free: Matrix
    free_nics: Matrix


class Seats(NamedTuple):
    slots: list[int]
    nics: dict[int, int]  # From the slot of each to that of the device that it serves.


def of(fit: Fit, nearness: Nearness | None) -> list["Reach"]:
    """One for each class with known positions. The NICs go with the first of the other classes."""
    names = [name for name in fit.asks if fit.hosts.vacancies.knows(name)]
    lead = nearness.resource_class if nearness else next((n for n in names if n != NIC_CLASS), None)
    if lead is None:
        return [Reach(fit, name, Terms(fit.total(name))) for name in names]
    # NICs of several kinds are taken as they come.
    nics = fit.total(NIC_CLASS) if len(fit.needs.get(NIC_CLASS, ())) == 1 else 0
    terms = Terms(fit.total(lead), nics, *((nearness.within, nearness.nics_within) if nearness else ()))
    others = (name for name in names if name != lead and not (nics and name == NIC_CLASS))
    return [Reach(fit, lead, terms), *(Reach(fit, name, Terms(fit.total(name))) for name in others)]


class Reach:
    def __init__(self, fit: Fit, name: str, terms: Terms) -> None:
        self._fit, self.name, self.terms = fit, name, terms
        self._own_level = terms.within if terms.size > 1 else Level.HOST
        self.is_required = min(self._own_level, terms.nics_within) < Level.HOST

    def verdicts(self) -> Iterator[Verdict]:
        if not self.is_required:
            return
        count, nics_within, fleet = self.terms.size, self.terms.nics_within, self._fleet()
        wanted = f"without {count} free {self.name}"
        if self._own_level < Level.HOST:
            wanted += f" {self._own_level.phrase}"
            unknown = self._own_level == Level.NVLINK and not any(each.wiring.links.any() for each in fleet)
            hint = ", and no host reports links, for which NVIDIA hosts need rackwright[nvidia]" * unknown
            yield self._verdict("closeness", wanted, fleet, Level.HOST)._replace(
                best=lambda among: f"the closest {count} are {self._best(self.levels(), among)}{hint}"
            )
        if nics_within < Level.HOST:
            each = "a NIC" if self.terms.nics_each == 1 else f"{self.terms.nics_each} NICs"
            lacking = f"{wanted}, each with {each} {nics_within.phrase}"
            yield self._verdict("nics", lacking, fleet, nics_within)._replace(
                best=lambda among: f"at best they and their NICs are {self._best(self.nic_levels(), among)}"
            )

    def levels(self) -> Amounts:
        """For each host, the closest that the devices can be."""
        levels = np.full(len(self._fit.hosts), float(Level.HOST))
        for hosts in self._fleet():
            for level in reversed(range(Level.HOST)):
                most = self._sizes(hosts, Level(level), Level.HOST).max(axis=1)
                levels[hosts.rows[most >= self.terms.size]] = level
        return levels

    def nic_levels(self) -> Amounts:
        """For each host, the closest that every NIC can be to its device."""
        levels, terms = np.full(len(self._fit.hosts), float(Level.HOST)), self.terms
        for hosts in self._fleet():
            for level in (Level.NUMA, Level.HOST_BRIDGE, Level.SWITCH):
                if terms.nics % terms.size:
                    devices_in, nics_in = hosts.wiring.cells(level.depth)
                    each = np.minimum(hosts.free @ devices_in * terms.nics_each, hosts.free_nics @ nics_in)
                    enough = each.sum(axis=1) >= terms.nics
                else:
                    enough = self._sizes(hosts, self._own_level, level).max(axis=1) >= terms.size
                levels[hosts.rows[enough]] = level
        return levels

    def seats(self, row: int) -> Seats | None:
        """None if the host's positions are unknown, or no set was found."""
        tree, needs = self._fit.hosts.trees[row], self._fit.needs[self.name]
        if (plan := self._plans()[self._fit.hosts.layouts.numbers[row]]) is None:
            return None
        slots, nic_slots = tree.layout.wired[self.name], tree.layout.wired.get(NIC_CLASS, ())
        free = tuple(tree.largest[slot] > 0 for slot in slots)
        terms = self.terms._replace(
            nics=self.terms.nics if plan.usable_nics else 0,
            quotas=tuple((self._flags(tree.layout, need), need.amount) for need in needs[:-1]),
        )
        found = search.closest(
            plan.wiring,
            free,
            tuple(is_free and may for is_free, may in zip(free, plan.usable, strict=True)),
            tuple(may and tree.largest[nic_slots[nic]] > 0 for nic, may in enumerate(plan.usable_nics)),
            terms,
        )
        return found and Seats(
            [slots[device] for device in found.devices],
            {nic_slots[nic]: slots[device] for nic, device in found.nics},
        )

    def _verdict(self, constraint: str, lacking: str, fleet: list[_Hosts], nics_within: Level) -> Verdict:
        most, room = np.zeros(len(self._fit.hosts)), np.zeros(len(self._fit.hosts))
        for hosts in fleet:
            sizes = self._sizes(hosts, self._own_level, nics_within)
            most[hosts.rows], room[hosts.rows] = sizes.max(axis=1), (sizes // self.terms.size).sum(axis=1)
        return Verdict(constraint, most >= self.terms.size, lacking, most, self.terms.size, room)

    def _sizes(self, hosts: _Hosts, level: Level, nics_within: Level) -> Matrix:
        """For each host and each group that is that close, how many devices it can give."""
        groups = hosts.wiring.groups(level)
        if nics_within == Level.HOST:
            return hosts.free @ groups
        devices_in, nics_in = hosts.wiring.cells(nics_within.depth)
        served = (hosts.free_nics @ nics_in) // self.terms.nics_each
        each = [np.minimum(hosts.free @ (devices_in * group[:, None]), served).sum(1) for group in groups.T]
        return np.stack(each, axis=1)

    @staticmethod
    def _best(levels: Amounts, among: Mask) -> str:
        return Level(int(levels[among].min())).phrase

    def _fleet(self) -> list[_Hosts]:
        snapshot, numbers, fleet = self._fit.hosts, defaultdict(list), []
        for number, plan in enumerate(self._plans()):
            numbers[plan].append(number)
        for plan, layouts in numbers.items():
            if plan is not None:
                has_plan = np.zeros(len(snapshot.layouts.values), np.bool_)
                has_plan[layouts] = True
                rows = np.flatnonzero(has_plan[snapshot.layouts.index])
                free = functools.partial(snapshot.vacancies.among, rows)
                fleet.append(
                    _Hosts(rows, plan.wiring, free(self.name, plan.usable), free(NIC_CLASS, plan.usable_nics))
                )
        return fleet

    def _plans(self) -> list[_Plan | None]:
        fit = self._fit
        names = (self.name, NIC_CLASS) if self.terms.nics else (self.name,)
        key = "plan", names, fit.traits, *(fit.needs[name][-1].traits for name in names)
        return fit.hosts.layouts.answers(key, self._plan)

    def _plan(self, layout: Layout) -> _Plan | None:
        if self.name not in layout.wired:
            return None
        needs, paired = self._fit.needs, self.terms.nics and NIC_CLASS in layout.wired
        return _Plan(
            wiring.of(layout.positions_of(self.name), layout.positions_of(NIC_CLASS) if paired else ()),
            self._flags(layout, needs[self.name][-1]),
            self._flags(layout, needs[NIC_CLASS][-1]) if paired else (),
        )

    def _flags(self, layout: Layout, need: Need) -> Flags:
        usable = set(self._fit.slots(layout, need))
        return tuple(slot in usable for slot in layout.wired[need.resource_class])
