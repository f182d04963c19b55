"""Every root provider as a row of NumPy columns."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scheduler import vocabulary
from scheduler.snapshot import catalog
from scheduler.snapshot.catalog import ZONE_KEY, Aggregate, Catalog
from scheduler.snapshot.census import Census
from scheduler.snapshot.facets import Facet
from scheduler.snapshot.sharing import Sharing
from scheduler.snapshot.trees import Agent, Layout, Tree
from scheduler.snapshot.vacancies import Vacancies

Mask = NDArray[np.bool_]
Amounts = NDArray[np.float64]  # Whole numbers, but a ratio can take them past any integer type.
Measure = Literal["largest", "free"]
_GONE = Tree("", ("",), Layout((None,), (frozenset(),), (frozenset(),), ()), (), [])


class Snapshot:
    """A column is a read-only view with one entry for each row. It is not thread-safe."""

    census: Census  # Set for as long as decisions are being made.

    def __init__(self, default_zone: str) -> None:
        self.default_zone = default_zone
        self.now = 0.0  # By the database's clock.
        self.trees: list[Tree] = []
        self.row_of: dict[str, int] = {}
        self.catalog = Catalog()
        self.layouts = Facet[Layout]()
        self.sharing = Sharing()
        self.vacancies = Vacancies()
        self.stepped: set[str] = set()  # The classes that any layout has had in steps.
        self._capabilities = Facet[str]()
        self._row_named: dict[str, int] = {}
        self._vacant: list[int] = []
        self._columns: dict[Hashable, NDArray[Any]] = {}
        self._views: dict[Hashable, NDArray[Any]] = {}
        self._pools: dict[str, int] = defaultdict(int)  # The most that one layout has of each class.
        self._allocated = 64

    def __len__(self) -> int:
        return len(self.trees)

    @property
    def present(self) -> Mask:
        """False for the row of a provider that has been removed."""
        return self._column("present", np.bool_)

    @property
    def has_agent(self) -> Mask:
        return self._column("agent", np.bool_)

    @property
    def enabled(self) -> Mask:
        return self._column("enabled", np.bool_)

    @property
    def up(self) -> Mask:
        """A root without an agent has no heartbeat to miss."""
        return self._column("up", np.bool_)

    @property
    def converged(self) -> Mask:
        """Its last highstate succeeded."""
        return self._column("converged", np.bool_)

    @property
    def instances(self) -> Amounts:
        """Consumers of every type."""
        return self._column("consumers")

    @property
    def io_ops(self) -> Amounts:
        """Servers that are being built."""
        return self._column("building")

    def failed_builds(self, within_seconds: float) -> Amounts | None:
        """In a row, on hosts whose last failure is that recent. None if no host has ever failed."""
        if "failed_builds" not in self._columns:
            return None
        return np.where(
            self._column("failed_at") > self.now - within_seconds, self._column("failed_builds"), 0.0
        )

    def total(self, resource_class: str) -> Amounts:
        return self._column(("total", resource_class))

    def promised(self, resource_class: str) -> Amounts:
        """The total times its allocation ratio."""
        return self._column(("promised", resource_class))

    def capacity(self, resource_class: str) -> Amounts:
        """What could be claimed if nothing were."""
        return self._column(("capacity", resource_class))

    def taken(self, resource_class: str) -> Amounts:
        """Used or reserved."""
        return self._column(("taken", resource_class))

    def free(self, resource_class: str) -> Amounts:
        """What can still be claimed, on all of a host's providers together."""
        first, *others = self.pools("free", resource_class)
        return sum(others, first)

    def offers(self, resource_class: str) -> bool:
        return resource_class in self._pools

    def pools(self, measure: Measure, resource_class: str) -> list[Amounts]:
        """A column for each host's first pool of the class, one for its second, and so on."""
        return [self._column((measure, resource_class, n)) for n in range(self._pools.get(resource_class, 1))]

    @property
    def names(self) -> Collection[str]:
        return self._row_named.keys()

    def named(self, names: Iterable[str]) -> Mask:
        return self.marking(self._row_named[name] for name in names if name in self._row_named)

    def marking(self, rows: Iterable[int]) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        mask[list(rows)] = True
        return mask

    def has_trait(self, trait: str) -> Mask:
        """On the root itself."""
        return self.layouts.column(("trait", trait), lambda layout: trait in layout.traits[0])

    def in_zone(self, zone: str) -> Mask:
        return self.layouts.column(("zone", zone), lambda layout: zone in self.zones_of(layout))

    def aggregates_of(self, layout: Layout) -> list[Aggregate]:
        return self.catalog.among(layout.aggregates[0])

    def zones_of(self, layout: Layout) -> list[str]:
        return sorted(catalog.values_of(self.aggregates_of(layout), ZONE_KEY)) or [self.default_zone]

    def by_aggregates(
        self, key: Hashable, ask: Callable[[Sequence[Aggregate]], Any], dtype: DTypeLike = np.bool_
    ) -> NDArray[Any]:
        """Answers are kept under `key`, which must hold all that `ask` depends on besides its argument."""
        return self.layouts.column(("aggregates", key), lambda layout: ask(self.aggregates_of(layout)), dtype)

    def by_capabilities(self, key: Hashable, ask: Callable[[dict[str, Any]], bool]) -> Mask:
        """As `by_aggregates`, for what a host has reported about its CPU and hypervisor."""
        return self._capabilities.column(key, lambda text: ask(json.loads(text)))

    def setting(self, key: str, default: float, read: Callable[[str], float] = float) -> Amounts | float:
        """An option that aggregates override for their hosts. It is one number if none does."""
        if key not in self.catalog.values:
            return default
        return self.by_aggregates(
            (key, default),
            lambda among: catalog.smallest(catalog.values_of(among, key), default, read),
            np.float64,
        )

    def set_catalog(self, new: Catalog) -> None:
        if new.aggregates != self.catalog.aggregates:
            self.layouts.forget_answers()
        self.catalog = new

    def put(self, tree: Tree) -> None:
        """Add a tree, or replace its row."""
        if (row := self.row_of.get(tree.uuid)) is None:
            row = self.row_of[tree.uuid] = self._vacant.pop() if self._vacant else self._add_row()
        self._replace(row, tree)
        self._row_named[tree.name] = row

    def remove(self, root_uuid: str) -> None:
        if (row := self.row_of.pop(root_uuid, None)) is not None:
            self._replace(row, _GONE)
            self._vacant.append(row)

    def tidy(self) -> None:
        """After puts and removals."""
        self._capabilities.drop_unused()
        if self.layouts.drop_unused():
            self.sharing.forget()

    def set_used(self, row: int, amounts: Iterable[tuple[int, int]]) -> None:
        """Pairs of a slot and its new usage."""
        tree, classes = self.trees[row], set()
        for slot, used in amounts:
            if used != tree.used[slot]:
                tree.set_used(slot, used)
                classes.add(tree.layout.slots[slot].resource_class)
        for name in classes:
            self._write_usage(row, tree, name)

    def set_consumers(self, row: int, consumers: int, building: int) -> None:
        tree = self.trees[row]
        tree.consumers, tree.building = consumers, building
        self._set(row, "consumers", consumers)
        self._set(row, "building", building)

    def _add_row(self) -> int:
        if (row := len(self)) == self._allocated:
            self._allocated *= 2
            self._columns = {key: np.pad(column, (0, row)) for key, column in self._columns.items()}
        self.trees.append(_GONE)
        self._views.clear()
        return row

    def _replace(self, row: int, tree: Tree) -> None:
        old, self.trees[row] = self.trees[row], tree
        if self._row_named.get(old.name) == row:
            del self._row_named[old.name]
        layout = tree.layout = self.layouts.assign(row, tree.layout)
        if layout is not old.layout and (layout.sharers or old.layout.sharers):
            self.sharing.note(row, layout)
            self.layouts.forget_answers()
        self.stepped |= layout.stepped
        for name, pools in old.layout.pools.items():
            keys = [(measure, name, n) for measure in ("largest", "free") for n in range(len(pools))]
            for key in (("total", name), ("promised", name), ("capacity", name), ("taken", name), *keys):
                self._set(row, key, 0)
        for name, pools in layout.pools.items():
            self._pools[name] = max(self._pools[name], len(pools))
            held = [tree.inventories[slot] for pool in pools for slot in pool.slots]
            self._set(row, ("total", name), sum([each.total for each in held]))
            self._set(row, ("promised", name), sum([each.total * each.allocation_ratio for each in held]))
            self._set(row, ("capacity", name), sum([each.capacity for each in held]))
            self._write_usage(row, tree, name)
        self._write_standing(row, tree)

    def _write_standing(self, row: int, tree: Tree) -> None:
        agent = tree.agent or Agent(enabled=vocabulary.DISABLED not in tree.layout.traits[0], up=True)
        self._capabilities.assign(row, agent.capabilities)
        flags = {
            "present": tree is not _GONE,
            "agent": bool(tree.agent),
            "enabled": agent.enabled,
            "up": agent.up,
            "converged": agent.converged,
        }
        for key, flag in flags.items():
            self._set(row, key, flag, np.bool_)
        self._set(row, "failed_builds", agent.failed_builds)
        self._set(row, "failed_at", agent.failed_at)
        self.set_consumers(row, tree.consumers, tree.building)

    def _write_usage(self, row: int, tree: Tree, name: str) -> None:
        combine, taken = sum if name in tree.layout.counted else max, 0
        for number, pool in enumerate(tree.layout.pools[name]):
            self._set(row, ("largest", name, number), combine([tree.largest[slot] for slot in pool.slots]))
            self._set(row, ("free", name, number), sum(map(tree.free, pool.slots)))
            taken += sum([tree.used[slot] + tree.inventories[slot].reserved for slot in pool.slots])
        self._set(row, ("taken", name), taken)
        if slots := tree.layout.wired.get(name):
            self.vacancies.write(row, name, [tree.largest[slot] > 0 for slot in slots])

    def _set(self, row: int, key: Hashable, value: float, dtype: DTypeLike = np.float64) -> None:
        if (column := self._columns.get(key)) is None:
            if not value:
                return
            column = self._columns[key] = np.zeros(self._allocated, dtype)
        column[row] = value

    def _column(self, key: Hashable, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        if (view := self._views.get(key)) is None:
            if key not in self._columns:
                return np.zeros(len(self), dtype)
            view = self._views[key] = self._columns[key][: len(self)]
            view.flags.writeable = False
        return view
