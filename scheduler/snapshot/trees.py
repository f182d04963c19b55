"""A root provider with all that is below it. What equal machines have in common is kept once, as a layout."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from scheduler import vocabulary
from scheduler.ledger.inventories import Inventory
from scheduler.positions import Position


class Slot(NamedTuple):
    """One class on one provider. Providers are numbered within their tree, and the root is 0."""

    provider: int
    resource_class: str
    min_unit: int
    step_size: int
    capped: bool  # One claim may not take it all.

    def allows(self, amount: int) -> bool:
        return amount >= self.min_unit and amount % self.step_size == 0


class Pool(NamedTuple):
    """A tree's slots of one class that are interchangeable, so they are counted and never permuted."""

    slots: tuple[int, ...]
    traits: frozenset[str]


@dataclass(frozen=True)
class Layout:
    """A tree without its names and amounts. The first three have an entry for each provider."""

    parents: tuple[int | None, ...]
    traits: tuple[frozenset[str], ...]
    aggregates: tuple[frozenset[str], ...]
    slots: tuple[Slot, ...]
    positions: tuple[Position | None, ...] = ()  # For each provider too, unless none has one.

    @functools.cached_property
    def wired(self) -> dict[str, tuple[int, ...]]:
        """The slots of each class of which all have a position. Each of those is one device."""
        if not self.positions:
            return {}
        slots = {name: sorted(s for pool in self.pools[name] for s in pool.slots) for name in self.counted}
        return {
            name: tuple(each)
            for name, each in slots.items()
            if all(self.positions[self.slots[slot].provider] for slot in each)
        }

    def positions_of(self, name: str) -> tuple[Position, ...]:
        return tuple(filter(None, (self.positions[self.slots[slot].provider] for slot in self.wired[name])))

    @functools.cached_property
    def pools(self) -> dict[str, list[Pool]]:
        alike = defaultdict(list)
        for number, slot in enumerate(self.slots):
            alike[slot.resource_class, self.traits[slot.provider], slot.min_unit, slot.step_size].append(
                number
            )
        pools = defaultdict(list)
        for (name, traits, _, _), slots in alike.items():
            pools[name].append(Pool(tuple(slots), traits))
        return dict(pools)

    @functools.cached_property
    def stepped(self) -> set[str]:
        """The classes of which not every amount can be had."""
        return {slot.resource_class for slot in self.slots if max(slot.min_unit, slot.step_size) > 1}

    @functools.cached_property
    def counted(self) -> set[str]:
        """The classes of which several providers may each give a part of one ask."""
        return set(filter(vocabulary.is_countable, self.pools)) - self.stepped

    @functools.cached_property
    def sharers(self) -> list[int]:
        return [provider for provider, traits in enumerate(self.traits) if vocabulary.SHARES in traits]


class Agent(NamedTuple):
    """What is known of a root because it is a host that has joined."""

    enabled: bool
    up: bool
    address: str | None = None
    capabilities: str = "{}"
    failed_builds: int = 0
    failed_at: float = 0.0
    converged: bool = False


@dataclass(slots=True)
class Tree:
    name: str
    uuids: tuple[str, ...]
    layout: Layout
    inventories: tuple[Inventory, ...]  # This and the next have an entry for each slot.
    used: list[int]
    revision: int = 0
    consumers: int = 0
    building: int = 0
    agent: Agent | None = None
    capacity: tuple[int, ...] = field(init=False)
    largest: list[int] = field(init=False)  # The most that one more claim can have.

    def __post_init__(self) -> None:
        self.capacity = tuple([inventory.capacity for inventory in self.inventories])
        self.largest = [0] * len(self.used)
        for slot, used in enumerate(self.used):
            self.set_used(slot, used)

    @property
    def uuid(self) -> str:
        return self.uuids[0]

    def free(self, slot: int) -> int:
        return max(0, self.capacity[slot] - self.used[slot])

    def set_used(self, slot: int, used: int) -> None:
        self.used[slot] = used
        self.largest[slot] = max(0, min(self.capacity[slot] - used, self.inventories[slot].max_unit))
