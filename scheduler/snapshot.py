"""Every host as a row of NumPy columns, refreshed by stamp so that only what changed is read."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from scheduler import host_records
from scheduler.decisions import Choice
from scheduler.host_records import DeviceKind, HostRecord
from scheduler.tables import root_stamps

Mask = NDArray[np.bool_]
Amounts = NDArray[np.int64]

_CHANGED = sa.select(root_stamps.c.root_uuid, root_stamps.c.stamp).where(
    root_stamps.c.stamp > sa.bindparam("seen")
)
_LOAD_BATCH = 1000


class Snapshot:
    """Columns are read-only views with one entry for each row. It is not thread-safe."""

    def __init__(self, default_zone: str) -> None:
        self._default_zone = default_zone
        self._records: list[HostRecord] = []
        self._row_of: dict[str, int] = {}
        self._row_named: dict[str, int] = {}
        self._columns: dict[Hashable, NDArray[Any]] = {}
        self._filled: dict[int, list[Hashable]] = {}
        self._rows_using: Counter[Hashable] = Counter()
        self._allocated = 64
        self._seen = 0
        self._stale: set[str] = set()

    def __len__(self) -> int:
        return len(self._records)

    def record(self, row: int) -> HostRecord:
        return self._records[row]

    @property
    def present(self) -> Mask:
        """False for the row of a host that has been removed."""
        return self._column("present", np.bool_)

    @property
    def enabled(self) -> Mask:
        return self._column("enabled", np.bool_)

    @property
    def up(self) -> Mask:
        return self._column("up", np.bool_)

    def in_zone(self, zone: str) -> Mask:
        return self._column(("zone", zone), np.bool_)

    def has_trait(self, trait: str) -> Mask:
        return self._column(("trait", trait), np.bool_)

    def named(self, name: str) -> Mask:
        return np.equal(np.arange(len(self)), self._row_named.get(name, -1))

    def free(self, resource_class: str) -> Amounts:
        return self._column(("free", resource_class), np.int64)

    def largest_claim(self, resource_class: str) -> Amounts:
        return self._column(("largest", resource_class), np.int64)

    @property
    def device_kinds(self) -> list[DeviceKind]:
        return [key for key in self._columns if isinstance(key, DeviceKind)]

    def free_devices(self, kinds: Iterable[DeviceKind]) -> Amounts:
        return sum((self._column(kind, np.int64) for kind in kinds), np.zeros(len(self), np.int64))

    def refresh(self, conn: sa.Connection) -> None:
        """Call this before the transaction writes to the ledger, so that only committed rows are read."""
        changes = conn.execute(_CHANGED, {"seen": self._seen}).all()
        uuids = sorted(self._stale.union(row.root_uuid for row in changes))
        for start in range(0, len(uuids), _LOAD_BATCH):
            batch = uuids[start : start + _LOAD_BATCH]
            records = host_records.load(conn, batch, self._default_zone)
            for uuid in batch:
                if uuid in records:
                    self.put(records[uuid])
                elif uuid in self._row_of:
                    self._erase(self._row_of[uuid])
        self._seen = max((row.stamp for row in changes), default=self._seen)
        self._stale.clear()

    def put(self, record: HostRecord) -> None:
        """Add a host, or replace its row."""
        row = self._row_named[record.name] = self._row_of.setdefault(record.uuid, len(self))
        if row == self._allocated:
            self._allocated *= 2
            self._columns = {key: np.pad(column, (0, row)) for key, column in self._columns.items()}
        self._records[row : row + 1] = [record]
        cells = _cells(record)
        self._rows_using.update(cells.keys())  # First, so that erasing keeps the columns that stay in use.
        self._erase(row)
        self._filled[row] = list(cells)
        for key, value in cells.items():
            if key not in self._columns:
                self._columns[key] = np.zeros(
                    self._allocated, np.bool_ if isinstance(value, bool) else np.int64
                )
            self._columns[key][row] = value

    def assume(self, choice: Choice) -> None:
        """Count a choice as claimed until the next refresh, which reads its host again."""
        record = self._records[self._row_of[choice.host_uuid]]
        self._stale.add(record.uuid)
        for name, amount in choice.allocations.get(record.uuid, {}).items():
            held = record.inventories[name]
            record.inventories[name] = dataclasses.replace(held, used=held.used + amount)
        for device in record.devices:
            if amount := choice.allocations.get(device.provider_uuid, {}).get(device.kind.resource_class, 0):
                device.inventory = dataclasses.replace(device.inventory, used=device.inventory.used + amount)
        self.put(record)

    def _erase(self, row: int) -> None:
        for key in self._filled.pop(row, ()):
            self._columns[key][row] = 0
            self._rows_using[key] -= 1
            if not self._rows_using[key]:
                del self._columns[key], self._rows_using[key]

    def _column(self, key: Hashable, dtype: type) -> NDArray[Any]:
        view = self._columns[key][: len(self)] if key in self._columns else np.zeros(len(self), dtype)
        view.flags.writeable = False
        return view


def _cells(record: HostRecord) -> dict[Hashable, int | bool]:
    cells: dict[Hashable, int | bool] = {"present": True, "enabled": record.enabled, "up": record.up}
    cells["zone", record.zone] = True
    cells |= {("trait", trait): True for trait in record.traits}
    for name, inventory in record.inventories.items():
        cells["free", name] = inventory.free
        cells["largest", name] = inventory.largest_claim
    devices: Counter[Hashable] = Counter()
    for device in record.devices:
        devices[device.kind] += device.inventory.largest_claim
    return cells | devices
