"""How much of each class a provider has, and on what terms."""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from scheduler.ledger import names, providers, stamps
from scheduler.tables import inventories
from scheduler.vocabulary import HOST_CLASSES, in_standard_order


class Inventory(NamedTuple):
    total: int
    max_unit: int
    reserved: int = 0
    allocation_ratio: float = 1.0
    min_unit: int = 1
    step_size: int = 1

    @classmethod
    def of(cls, row: Row) -> "Inventory":
        return cls(row.total, row.max_unit, row.reserved, row.allocation_ratio, row.min_unit, row.step_size)

    @property
    def capacity(self) -> int:
        return max(0, int((self.total - self.reserved) * self.allocation_ratio))

    def allows(self, amount: int) -> bool:
        return self.min_unit <= amount <= self.max_unit and amount % self.step_size == 0


def rows_of(conn: sa.Connection, provider_uuid: str) -> dict[str, Row]:
    rows = conn.execute(sa.select(inventories).filter_by(provider_uuid=provider_uuid))
    return {row.resource_class: row for row in rows}


def of(conn: sa.Connection, provider_uuid: str) -> dict[str, Inventory]:
    return {name: Inventory.of(row) for name, row in rows_of(conn, provider_uuid).items()}


def in_use(conn: sa.Connection, provider_uuid: str) -> bool:
    return any(row.used for row in rows_of(conn, provider_uuid).values())


def report(conn: sa.Connection, provider_uuid: str, reported: Mapping[str, Inventory]) -> bool:
    """For a provider's keeper. Writes only what differs, and says whether anything did.

    A class that is gone but in use shrinks to nothing and stays. One that an operator has edited keeps its
    terms, and only its total follows.
    """
    stamps.lock(conn)
    present = rows_of(conn, provider_uuid)
    wanted = {name: Inventory(0, 0) for name, row in present.items() if row.used} | dict(reported)
    for name, row in present.items():
        if row.edited:
            wanted[name] = _following(Inventory.of(row), reported.get(name))
    edited = {name for name, row in present.items() if row.edited and wanted[name] != reported.get(name)}
    names.CLASSES.add_missing(conn, wanted.keys() - present.keys())
    if changed := _write(conn, provider_uuid, present, wanted, edited):
        providers.mark_changed(conn, provider_uuid)
    return changed


def replace(conn: sa.Connection, provider: Row, wanted: Mapping[str, Inventory]) -> None:
    """For the Placement API. Call it under the lock."""
    if provider.keeper != providers.Keeper.HOST:
        providers.refuse_if_kept(provider, "given another inventory")
    present = rows_of(conn, provider.uuid)
    if held := [name for name, row in present.items() if row.used and name not in wanted]:
        raise Conflict(
            f"Inventory for '{', '.join(in_standard_order(held))}' on resource provider '{provider.uuid}' in "
            "use.",
            code="inventory.inuse",
        )
    if provider.keeper and (
        gone := [name for name in HOST_CLASSES if name in present and name not in wanted]
    ):
        raise Conflict(
            f"{provider.name} reports its {gone[0]}, so that would come back. "
            "To offer none, reserve all of it.",
            code="resource_provider.kept",
        )
    as_reported = {name: Inventory.of(row) for name, row in present.items() if not row.edited}
    edited = {name for name, inventory in wanted.items() if inventory != as_reported.get(name)}
    _write(conn, provider.uuid, present, wanted, edited)
    providers.mark_changed(conn, provider.uuid)


def _following(own: Inventory, reported: Inventory | None) -> Inventory:
    if reported is None:
        return own
    return own._replace(
        total=reported.total, max_unit=reported.total if own.max_unit == own.total else own.max_unit
    )


def _write(
    conn: sa.Connection,
    provider_uuid: str,
    present: Mapping[str, Row],
    wanted: Mapping[str, Inventory],
    edited: Set[str],
) -> bool:
    changed = False
    for name in present.keys() | wanted.keys():
        key = {"provider_uuid": provider_uuid, "resource_class": name}
        values: dict[str, Any] = (
            {**wanted[name]._asdict(), "edited": name in edited} if name in wanted else {}
        )
        if name not in wanted:
            conn.execute(inventories.delete().filter_by(**key))
        elif name not in present:
            conn.execute(inventories.insert(), key | values | {"used": 0})
        elif (Inventory.of(present[name]), present[name].edited) != (wanted[name], name in edited):
            conn.execute(inventories.update().filter_by(**key).values(values))
        else:
            continue
        changed = True
    return changed
