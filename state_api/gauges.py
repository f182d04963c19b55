"""The state service's metrics: drift, convergence, and work that hosts have yet to do."""

from collections.abc import Iterator

import sqlalchemy as sa

from rackwright_common.metrics import Gauge
from rackwright_common.runtime import Runtime
from scheduler.tables import hosts
from state_api import parts
from state_api.tables import state_hosts, state_results


def read(conn: sa.Connection, _runtime: Runtime) -> Iterator[Gauge]:
    drifted = conn.scalars(sa.select(state_hosts.c.drift).where(state_hosts.c.drift != [])).all()
    yield Gauge("drifted_hosts", "Hosts on which the last test found drift.", [], [[len(drifted)]])
    yield Gauge("drifted_states", "The states that it found, on all hosts.", [], [[sum(map(len, drifted))]])
    behind = conn.scalar(sa.select(sa.func.count()).select_from(hosts).where(~hosts.c.converged))
    yield Gauge(
        "unconverged_hosts", "Hosts whose last highstate failed, or that have had none.", [], [[behind]]
    )
    status, stored = state_results.c.status, [parts.Status.WAITING, *parts.ACTIVE]
    query = sa.select(status, sa.func.count()).where(status.in_(stored)).group_by(status)
    counts = dict.fromkeys(stored, 0) | dict(conn.execute(query).all())
    yield Gauge("job_parts", "Hosts' unfinished parts in state jobs.", ["status"], counts.items())
