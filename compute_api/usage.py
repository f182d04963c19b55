"""What each server held and for how long: from when it was ready until its deletion was asked for."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from compute_api import holdings
from compute_api.tables import usage_periods as periods
from rackwright_common.db import clock
from rackwright_common.db.columns import Row

_INSERT = periods.insert().inline()
_END = periods.update().where(
    periods.c.server_uuid == sa.bindparam("server"),
    periods.c.stay_uuid != sa.bindparam("but"),
    periods.c.ended_at.is_(None),
)


@dataclass
class Hours:
    gpu: float = 0.0
    cpu: float = 0.0
    memory_gib: float = 0.0


def begin(conn: sa.Connection, server: Row, stay: Row) -> None:
    held = holdings.sizes(stay.allocations, stay.gpus)
    owner = {
        "server_uuid": server.uuid,
        "stay_uuid": stay.uuid,
        "project_id": server.project_id,
        "user_id": server.user_id,
    }
    conn.execute(
        _INSERT,
        owner | {"cores": held.cores, "ram": held.ram, "gpus": stay.gpus, "started_at": clock.now(conn)},
    )


def follow(conn: sa.Connection, server: Row, stay: Row) -> None:
    """From now on the server counts as this stay, unless it does already."""
    if conn.execute(_END, {"server": server.uuid, "but": stay.uuid, "ended_at": clock.now(conn)}).rowcount:
        begin(conn, server, stay)


def end(conn: sa.Connection, server: Row) -> None:
    conn.execute(_END, {"server": server.uuid, "but": "", "ended_at": clock.now(conn)})


def between(
    conn: sa.Connection, start: datetime, stop: datetime, project_id: str | None
) -> dict[tuple[str, str, str | None], Hours]:
    """By project, user and GPU model. A server's CPUs and memory are shared out among its GPUs."""
    query = sa.select(periods).where(
        periods.c.started_at < stop, periods.c.ended_at.is_(None) | (periods.c.ended_at > start)
    )
    found, now = defaultdict[tuple[str, str, str | None], Hours](Hours), clock.now(conn)
    for row in conn.execute(query if project_id is None else query.filter_by(project_id=project_id)):
        hours = (min(row.ended_at or now, stop) - max(row.started_at, start)).total_seconds() / 3600
        if hours <= 0:
            continue
        for model, count in (row.gpus or {None: 0}).items():
            share = count / sum(row.gpus.values()) if count else 1
            sums = found[row.project_id, row.user_id, model]
            sums.gpu += hours * count
            sums.cpu += hours * share * row.cores
            sums.memory_gib += hours * share * row.ram / 1024
    return found
