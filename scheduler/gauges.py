"""The scheduler's metrics: hosts, and what they offer."""

from collections import Counter
from collections.abc import Iterator

import sqlalchemy as sa

from rackwright_common.metrics import Gauge
from rackwright_common.runtime import Runtime
from scheduler.ledger.inventories import Inventory
from scheduler.tables import hosts, inventories, providers

_IS_UP = hosts.c.up & ~hosts.c.forced_down
_STATE = sa.case((~_IS_UP, "down"), (~hosts.c.enabled, "disabled"), else_="ready").label("state")
_ALIKE = (
    hosts.c.up,
    hosts.c.forced_down,
    hosts.c.enabled,
    *(inventories.c[name] for name in ("resource_class", "used", *Inventory._fields)),
)
_OFFERS = (
    sa.select(*_ALIKE, sa.func.count().label("providers"))
    .join_from(inventories, providers)
    .join(hosts, hosts.c.uuid == providers.c.root_uuid)
    .group_by(*_ALIKE)
)


def read(conn: sa.Connection, _runtime: Runtime) -> Iterator[Gauge]:
    states = Counter(dict.fromkeys(("ready", "disabled", "down"), 0))
    states.update(conn.scalars(sa.select(_STATE)))
    yield Gauge("hosts", "Hosts that have joined.", ["state"], states.items())
    capacity, used, free = Counter[str](), Counter[str](), Counter[str]()
    for row in conn.execute(_OFFERS):
        room, is_ready = Inventory.of(row).capacity, row.up and row.enabled and not row.forced_down
        capacity[row.resource_class] += (room or row.used) * row.providers
        used[row.resource_class] += row.used * row.providers
        free[row.resource_class] += max(0, room - row.used) * row.providers * bool(is_ready)
    yield Gauge("resource_capacity", "What all hosts offer.", ["resource_class"], capacity.items())
    yield Gauge("resource_used", "What is claimed of it.", ["resource_class"], used.items())
    yield Gauge("resource_free", "What is free on hosts that are ready.", ["resource_class"], free.items())
