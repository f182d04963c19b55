"""Whether hosts' free resources can meet a request, for all hosts at once; and from where, on one host.

A countable class may come from several of a host's providers. Any other class comes whole from one, which
may be a provider that shares with the host.
"""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scheduler.decisions import ANY, DeviceAsk, Labels, Request
from scheduler.interfaces import Verdict
from scheduler.snapshot.columns import Amounts, Measure, Snapshot
from scheduler.snapshot.trees import Layout, Slot
from scheduler.vocabulary import is_countable


class Need(NamedTuple):
    """The asks for some sets of traits of one class, taken together."""

    resource_class: str
    amount: int
    traits: tuple[Labels, ...]


class Fit:
    def __init__(self, hosts: Snapshot, request: Request) -> None:
        self.hosts = hosts
        self.traits, self._choices = request.traits, request.traits.choices
        self.asks: dict[str, list[DeviceAsk]] = defaultdict(list)
        plain = [DeviceAsk(resource_class=name, count=amount) for name, amount in request.resources.items()]
        # Devices come first, so that an explanation names what is scarce before what is plentiful.
        for ask in sorted((*request.devices, *plain), key=lambda ask: not is_countable(ask.resource_class)):
            self.asks[ask.resource_class].append(ask)
        # By Hall's theorem, devices suffice exactly if each set of asks has enough that suit one of them.
        self.needs = {name: list(_subsets(name, asks)) for name, asks in self.asks.items()}
        self._lenders: dict[tuple[int, str], list[tuple[int, int]]] = {}

    def total(self, name: str) -> int:
        return self.needs[name][-1].amount

    def verdicts(self) -> Iterator[Verdict]:
        for choice in self._choices:
            found = self.hosts.layouts.column(
                ("offers", choice, tuple(self.asks)), functools.partial(self._has_any, choice)
            )
            yield Verdict(
                ", ".join(sorted(choice)), found, f"without the trait {' or '.join(sorted(choice))}"
            )
        for trait in sorted(self.traits.forbidden):
            yield Verdict(trait, ~self.hosts.has_trait(trait), f"with the forbidden trait {trait}")
        for name, needs in self.needs.items():
            for need in needs:
                parts, whole = self.available("largest", need)
                if self.hosts.sharing.lends(name):
                    whole = (
                        self._largest_loan(name)
                        if whole is None
                        else np.maximum(whole, self._largest_loan(name))
                    )
                if whole is None or (parts is None and need is needs[-1]):
                    free = whole if parts is None else parts
                    assert free is not None
                    passes = free >= need.amount
                else:
                    free = whole if parts is None else np.maximum(parts, whole)
                    passes = (whole >= self.total(name)) | (parts is not None and parts >= need.amount)
                yield Verdict(name, passes, self._lacking(need), free, need.amount)

    def available(self, measure: Measure, need: Need) -> tuple[Amounts | None, Amounts | None]:
        """What each host's own providers can give in parts, and what one can give whole. None is nothing."""
        name, pools = need.resource_class, self.hosts.pools(measure, need.resource_class)
        countable, stepped = is_countable(name), name in self.hosts.stepped
        if len(pools) == 1 and not (stepped or self.traits or any(self.needs[name][-1].traits)):
            return (pools[0], None) if countable else (None, pools[0])

        def usable(in_parts: bool) -> list[Amounts]:
            def ask(layout: Layout) -> list[bool]:
                slots = set(self.slots(layout, need)) if (name in layout.counted) == in_parts else set()
                return (
                    [pool.slots[0] in slots for pool in layout.pools.get(name, ())] + [False] * len(pools)
                )[: len(pools)]

            terms = need.traits, self.needs[name][-1].traits, self.traits, stepped and self.total(name)
            flags = self.hosts.layouts.column(("pools", name, len(pools), in_parts, *terms), ask)
            return [pool * flags[:, number] for number, pool in enumerate(pools)] if len(flags) else pools

        parts = functools.reduce(np.add, usable(True)) if countable else None
        return parts, functools.reduce(np.maximum, usable(False)) if stepped or not countable else None

    def slots(self, layout: Layout, need: Need) -> list[int]:
        """The tree's own that can serve the need, if they have room."""
        name = need.resource_class
        pools, choices = layout.pools.get(name, ()), self._choices_for(layout, name)
        if name in layout.counted:
            pools = [
                p
                for p in pools
                if self._suits(p.traits, choices) and any(t.admit(p.traits) for t in need.traits)
            ]
        else:
            pools = [p for p in pools if self._gives_whole(layout.slots[p.slots[0]], p.traits, choices)]
        return sorted(slot for pool in pools for slot in pool.slots)

    def lenders(self, layout: Layout, name: str) -> list[tuple[int, int]]:
        """The rows and slots that share the class with such a tree and can serve it, if they have room."""
        if (id(layout), name) not in self._lenders:
            choices = self._choices_for(layout, name)
            self._lenders[id(layout), name] = [
                (row, number)
                for row, number, slot, traits in self._shared(layout, name)
                if self._gives_whole(slot, traits, choices)
            ]
        return self._lenders[id(layout), name]

    def _shared(self, layout: Layout, name: str) -> Iterator[tuple[int, int, Slot, frozenset[str]]]:
        for row, provider in self.hosts.sharing.reached_from(layout):
            theirs = self.hosts.trees[row].layout
            for number, slot in enumerate(theirs.slots):
                if slot[:2] == (provider, name):
                    yield row, number, slot, theirs.traits[provider]

    def _largest_loan(self, name: str) -> Amounts:
        trees, layouts = self.hosts.trees, self.hosts.layouts
        loans = [
            max([trees[row].largest[slot] for row, slot in self.lenders(layout, name)], default=0)
            for layout in layouts.values
        ]
        return np.array(loans, np.float64)[layouts.index]

    def _has_any(self, choice: frozenset[str], layout: Layout) -> bool:
        return not choice.isdisjoint(layout.traits[0]) or any(
            self._offered(layout, name) & choice for name in self.asks
        )

    def _offered(self, layout: Layout, name: str) -> frozenset[str]:
        own = (pool.traits for pool in layout.pools.get(name, ()))
        return frozenset().union(*own, *(traits for *_, traits in self._shared(layout, name)))

    def _choices_for(self, layout: Layout, name: str) -> list[frozenset[str]]:
        """A required trait that the host lacks falls on each class of which some provider has it."""
        unmet = [choice for choice in self._choices if choice.isdisjoint(layout.traits[0])]
        return [choice for choice in unmet if choice & self._offered(layout, name)]

    def _suits(self, traits: frozenset[str], choices: Sequence[frozenset[str]]) -> bool:
        return self.traits.forbidden.isdisjoint(traits) and all(choice & traits for choice in choices)

    def _gives_whole(self, slot: Slot, traits: frozenset[str], choices: Sequence[frozenset[str]]) -> bool:
        need = self.needs[slot.resource_class][-1]
        return (
            slot.allows(need.amount)
            and self._suits(traits, choices)
            and all(t.admit(traits) for t in need.traits)
        )

    def _tell_devices_apart(self, name: str) -> bool:
        """Whether the request's traits are found on providers of the class below a root."""
        names = self.traits.names

        def ask(layout: Layout) -> bool:
            return any(pool.traits & (names - layout.traits[0]) for pool in layout.pools.get(name, ()))

        return bool(self.hosts.layouts.column(("on devices", name, names), ask).any())

    def _lacking(self, need: Need) -> str:
        name = need.resource_class
        kinds = " or ".join(_describe(name, traits) for traits in need.traits)
        if self.traits and self._tell_devices_apart(name):
            kinds += f" to suit{_describe('', self.traits)}"
        stepped = ", in a size that its inventory allows" if name in self.hosts.stepped else ""
        return f"without {need.amount} free {kinds}{stepped}"


def _subsets(name: str, asks: Sequence[DeviceAsk]) -> Iterator[Need]:
    """The last is all of them."""
    if len(asks) == 1:
        yield Need(name, asks[0].count, (asks[0].traits,))
        return
    counts: Counter[Labels] = Counter()
    for ask in asks:
        counts[ask.traits] += ask.count
    for size in range(1, len(counts) + 1):
        for together in itertools.combinations(counts, size):
            yield Need(name, sum(counts[traits] for traits in together), together)


def _describe(name: str, traits: Labels) -> str:
    if traits is ANY:
        return name
    terms = [
        *sorted(traits.required),
        *(" or ".join(sorted(each)) for each in traits.any_of),
        *(f"not {trait}" for trait in sorted(traits.forbidden)),
    ]
    return f"{name} [{', '.join(terms)}]" if terms else name
