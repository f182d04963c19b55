"""Providers that lend their inventory to every tree with which they have an aggregate in common."""

from collections import defaultdict
from typing import NamedTuple

from scheduler.snapshot.trees import Layout


class Sharer(NamedTuple):
    row: int
    provider: int


class Sharing:
    def __init__(self) -> None:
        self._layouts: dict[int, Layout] = {}  # Of the rows that have a sharer.
        self._in_aggregate: dict[str, list[Sharer]] | None = None
        self._classes: set[str] = set()
        self._reached: dict[int, list[Sharer]] = {}

    def note(self, row: int, layout: Layout) -> None:
        self._layouts.pop(row, None)
        if layout.sharers:
            self._layouts[row] = layout
        self.forget()

    def forget(self) -> None:
        self._in_aggregate = None
        self._reached.clear()

    def lends(self, resource_class: str) -> bool:
        self._indexed()
        return resource_class in self._classes

    def reached_from(self, layout: Layout) -> list[Sharer]:
        """`layout` is one that the snapshot holds. The list may include a tree's own sharers."""
        if not self._layouts:
            return []
        if id(layout) not in self._reached:
            index = self._indexed()
            found = {each for uuids in layout.aggregates for uuid in uuids for each in index.get(uuid, ())}
            self._reached[id(layout)] = sorted(found)
        return self._reached[id(layout)]

    def _indexed(self) -> dict[str, list[Sharer]]:
        if self._in_aggregate is None:
            self._in_aggregate, self._classes = defaultdict(list), set()
            for row, layout in self._layouts.items():
                self._classes |= {
                    slot.resource_class for slot in layout.slots if slot.provider in layout.sharers
                }
                for provider in layout.sharers:
                    for uuid in layout.aggregates[provider]:
                        self._in_aggregate[uuid].append(Sharer(row, provider))
        return self._in_aggregate
