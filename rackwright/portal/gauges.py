"""The portal's metrics: background work and events that wait, in every service."""

from collections.abc import Iterator

import sqlalchemy as sa

from rackwright_common import processes
from rackwright_common.db import clock
from rackwright_common.metrics import Gauge
from rackwright_common.outbox.all_sinks import SINKS
from rackwright_common.reconciler import tasks
from rackwright_common.runtime import Runtime
from rackwright_common.tables import events


def read(conn: sa.Connection, runtime: Runtime) -> Iterator[Gauge]:
    now, backlog = clock.now(conn), tasks.backlog(conn)
    yield Gauge(
        "tasks_due", "Background tasks that wait for a worker.", ["kind"], [(r.kind, r.due) for r in backlog]
    )
    yield Gauge(
        "task_wait_seconds",
        "How long the oldest of them has waited.",
        ["kind"],
        [(row.kind, max(0, (now - row.oldest).total_seconds())) for row in backlog],
    )
    yield Gauge(
        "tasks_failing", "Those whose last run failed.", ["kind"], [(r.kind, r.failing) for r in backlog]
    )
    unsent = [
        (sink.name, conn.scalar(sa.select(sa.func.count()).select_from(events).where(sink.awaits())))
        for sink in SINKS
        if sink.is_on(runtime.conf)
    ]
    yield Gauge("events_unsent", "Events that have yet to be sent on.", ["sink"], unsent)
    copies = [each.service for each in processes.running(conn)]
    yield Gauge(
        "processes",
        "Copies that run.",
        ["service"],
        [(name, copies.count(name)) for name in sorted(set(copies))],
    )
