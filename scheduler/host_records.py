"""Reading everything that a decision needs to know about hosts, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import sqlalchemy as sa

from scheduler.ledger.providers import Inventory
from scheduler.tables import (
    aggregates,
    hosts,
    inventories,
    provider_aggregates,
    provider_traits,
    providers,
    root_stamps,
)


@dataclass(frozen=True)
class DeviceKind:
    """Devices of one kind are interchangeable, so they are counted and never permuted."""

    resource_class: str
    traits: frozenset[str]


@dataclass
class Device:
    provider_uuid: str
    kind: DeviceKind
    inventory: Inventory


@dataclass
class HostRecord:
    uuid: str
    name: str
    enabled: bool
    up: bool
    revision: int
    zone: str
    traits: frozenset[str]
    inventories: dict[str, Inventory] = field(default_factory=dict)
    devices: list[Device] = field(default_factory=list)


def load(conn: sa.Connection, uuids: Collection[str], default_zone: str) -> dict[str, HostRecord]:
    """The revision is read first. If a host changes between the queries, a claim on it will then fail."""
    wanted = list(uuids)
    in_trees = providers.c.root_uuid.in_(wanted)
    host_rows = conn.execute(
        sa.select(hosts, root_stamps.c.revision)
        .join(root_stamps, root_stamps.c.root_uuid == hosts.c.uuid)
        .where(hosts.c.uuid.in_(wanted))
    ).all()
    zones = dict(
        conn.execute(
            sa.select(provider_aggregates.c.provider_uuid, aggregates.c.zone)
            .join(aggregates, aggregates.c.uuid == provider_aggregates.c.aggregate_uuid)
            .where(provider_aggregates.c.provider_uuid.in_(wanted), aggregates.c.zone.is_not(None))
        ).all()
    )
    traits = defaultdict(set)
    for provider, trait in conn.execute(sa.select(provider_traits).join(providers).where(in_trees)):
        traits[provider].add(trait)
    records = {
        row.uuid: HostRecord(
            row.uuid,
            row.name,
            row.enabled,
            row.up,
            row.revision,
            zones.get(row.uuid, default_zone),
            frozenset(traits[row.uuid]),
        )
        for row in host_rows
    }
    offers = (
        sa.select(inventories, providers.c.root_uuid)
        .join(providers)
        .where(providers.c.root_uuid.in_(list(records)))
    )
    for row in conn.execute(offers.order_by(providers.c.id)):
        record = records[row.root_uuid]
        if row.provider_uuid == record.uuid:
            record.inventories[row.resource_class] = Inventory.of(row)
        else:
            kind = DeviceKind(row.resource_class, frozenset(traits[row.provider_uuid]))
            record.devices.append(Device(row.provider_uuid, kind, Inventory.of(row)))
    return records
