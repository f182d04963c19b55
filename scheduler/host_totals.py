"""Each host's resources, summed over its providers, for listings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from scheduler import memberships
from scheduler.ledger.inventories import Inventory
from scheduler.tables import inventories, providers, root_stamps
from scheduler.vocabulary import in_standard_order

_AT_ONCE = 1000


@dataclass
class Totals:
    total: int = 0
    reserved: int = 0
    used: int = 0
    capacity: int = 0
    free: int = 0


@dataclass
class HostTotals:
    zones: list[str] = field(default_factory=list)
    resources: defaultdict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))
    consumers: int = 0
    building: int = 0


def of(conn: sa.Connection, host_uuids: Sequence[str], default_zone: str) -> dict[str, HostTotals]:
    batches = (host_uuids[start : start + _AT_ONCE] for start in range(0, len(host_uuids), _AT_ONCE))
    return {uuid: totals for batch in batches for uuid, totals in _read(conn, batch, default_zone)}


def of_roots(conn: sa.Connection, classes: Sequence[str]) -> Iterator[tuple[str, str, int, int]]:
    """The name, class, capacity and free amount of what roots offer themselves, without their devices."""
    offers = sa.select(inventories, providers.c.name).join(providers)
    for row in conn.execute(
        offers.where(providers.c.parent_uuid.is_(None), inventories.c.resource_class.in_(classes))
    ):
        capacity = Inventory.of(row).capacity
        yield row.name, row.resource_class, capacity, max(0, capacity - row.used)


def _read(conn: sa.Connection, uuids: Sequence[str], default_zone: str) -> Iterator[tuple[str, HostTotals]]:
    sums: dict[str, dict[str, Totals]] = defaultdict(lambda: defaultdict(Totals))
    offers = (
        sa.select(inventories, providers.c.root_uuid).join(providers).where(providers.c.root_uuid.in_(uuids))
    )
    for row in conn.execute(offers):
        totals, capacity = sums[row.root_uuid][row.resource_class], Inventory.of(row).capacity
        totals.total += row.total
        totals.reserved += row.reserved
        totals.used += row.used
        totals.capacity += capacity or row.used  # A device is also reserved while a guest has it.
        totals.free += max(0, capacity - row.used)
    zones = memberships.zones(conn, providers.c.uuid.in_(uuids))
    for row in conn.execute(sa.select(root_stamps).where(root_stamps.c.root_uuid.in_(uuids))):
        held = sums[row.root_uuid]
        resources = defaultdict(Totals, {name: held[name] for name in in_standard_order(held)})
        yield (
            row.root_uuid,
            HostTotals(
                sorted(zones.get(row.root_uuid, [default_zone])), resources, row.consumers, row.building
            ),
        )
