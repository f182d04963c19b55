"""The compute service's metrics: servers, and how long they wait."""

from collections.abc import Iterator

import sqlalchemy as sa

from compute_api import servers
from compute_api.servers import Phase
from rackwright_common.db import clock
from rackwright_common.metrics import Gauge
from rackwright_common.runtime import Runtime

_WAITING = Phase.SCHEDULING, Phase.QUEUED


def read(conn: sa.Connection, _runtime: Runtime) -> Iterator[Gauge]:
    found = servers.count_by_phase(conn)
    counts = [(phase, found.get(phase, 0)) for phase in servers.LIVING]
    yield Gauge("servers", "Servers and leases.", ["phase"], counts)
    depth, since = sum(found.get(phase, 0) for phase in _WAITING), servers.oldest_in(conn, _WAITING)
    age = -clock.seconds_until(conn, since) if since else 0.0
    yield Gauge("queue_depth", "Servers that wait for the scheduler or for room.", [], [[depth]])
    yield Gauge("queue_age_seconds", "How long the oldest has waited.", [], [[age]])
