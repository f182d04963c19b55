"""The inventory's metrics: nodes."""

from collections.abc import Iterator

import sqlalchemy as sa

from inventory_api.tables import nodes
from rackwright_common.metrics import Gauge
from rackwright_common.runtime import Runtime


def read(conn: sa.Connection, _runtime: Runtime) -> Iterator[Gauge]:
    alike = nodes.c.provision_state, nodes.c.maintenance
    rows = conn.execute(sa.select(*alike, sa.func.count()).group_by(*alike))
    counts = [(state, str(bool(maintenance)).lower(), count) for state, maintenance, count in rows]
    yield Gauge("nodes", "Machines in the inventory.", ["provision_state", "maintenance"], counts)
