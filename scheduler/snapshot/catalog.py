"""Aggregates and custom names: what a snapshot knows that belongs to no one host."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

ZONE_KEY = "availability_zone"


@dataclass(frozen=True)
class Aggregate:
    uuid: str
    name: str
    metadata: Mapping[str, str]  # With its zone, if it has one.


@dataclass(frozen=True)
class Catalog:
    aggregates: Mapping[str, Aggregate] = field(default_factory=dict)  # By uuid.
    custom_classes: frozenset[str] = frozenset()
    custom_traits: frozenset[str] = frozenset()

    @functools.cached_property
    def values(self) -> dict[str, list[str]]:
        """For each key of any aggregate's metadata, all its values in order."""
        found = defaultdict(set)
        for aggregate in self.aggregates.values():
            for key, value in aggregate.metadata.items():
                found[key].add(value)
        return {key: sorted(values) for key, values in found.items()}

    @functools.cached_property
    def named(self) -> dict[str, str]:
        """Each aggregate's uuid."""
        return {aggregate.name: uuid for uuid, aggregate in self.aggregates.items()}

    def among(self, uuids: Iterable[str]) -> list[Aggregate]:
        """One that only the Placement API knows has no name or metadata, and is left out."""
        return [self.aggregates[uuid] for uuid in sorted(uuids) if uuid in self.aggregates]


def values_of(aggregates: Sequence[Aggregate], key: str) -> set[str]:
    return {aggregate.metadata[key] for aggregate in aggregates if key in aggregate.metadata}


def listed(aggregates: Sequence[Aggregate], key: str) -> set[str]:
    """Each value is a list, with commas between its items."""
    return {item.strip() for value in values_of(aggregates, key) for item in value.split(",")}


def smallest(values: Iterable[str], default: float, read: Callable[[str], float] = float) -> float:
    """As in Nova, one value that is not a number sets them all aside."""
    try:
        numbers = [float(read(value)) for value in values]
    except (ValueError, OverflowError):
        return default
    return (
        min(numbers) if numbers and all(abs(number) < math.ldexp(1, 100) for number in numbers) else default
    )


def is_open_to(key: str, item: str | None, aggregates: Sequence[Aggregate]) -> bool:
    """True if no aggregate has the key, or one lists the item under it."""
    return not (items := listed(aggregates, key)) or item in items
