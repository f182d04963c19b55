"""The compute service's metrics: servers, and how long they wait."""

from collections.abc import Iterator

import sqlalchemy as sa

from compute_api.servers import Phase
from compute_api.tables import servers
from rackwright_common.db import clock
from rackwright_common.metrics import Gauge
from rackwright_common.runtime import Runtime

_LIVING = [phase for phase in Phase if phase != Phase.DELETED]
_BY_PHASE = (
    sa.select(
        servers.c.phase, sa.func.count().label("servers"), sa.func.min(servers.c.created_at).label("since")
    )
    .where(servers.c.phase.in_(_LIVING))
    .group_by(servers.c.phase)
)


def read(conn: sa.Connection, _runtime: Runtime) -> Iterator[Gauge]:
    found, now = {row.phase: row for row in conn.execute(_BY_PHASE)}, clock.now(conn)
    counts = [(phase, found[phase].servers if phase in found else 0) for phase in _LIVING]
    yield Gauge("servers", "Servers and leases.", ["phase"], counts)
    waiting = [found[phase] for phase in (Phase.SCHEDULING, Phase.QUEUED) if phase in found]
    depth, since = sum(row.servers for row in waiting), min((row.since for row in waiting), default=now)
    yield Gauge("queue_depth", "Servers that wait for the scheduler or for room.", [], [[depth]])
    yield Gauge("queue_age_seconds", "How long the oldest has waited.", [], [[(now - since).total_seconds()]])
