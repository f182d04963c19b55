"""The machines that run the inventory service. Each serves every node; the API calls them conductors."""

import socket

import sqlalchemy as sa

from inventory_api.tables import conductors
from rackwright_common import ticker
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import upserting
from rackwright_common.errors import NotFound
from rackwright_common.runtime import Runtime

HOSTNAME = socket.gethostname().lower()
_INTERVAL, _DOWN_AFTER = 20, 60


def start(runtime: Runtime) -> None:
    statement = upserting(
        runtime.db.engine.dialect.name, conductors, lambda new: {"updated_at": new.updated_at}, key="hostname"
    )

    def report() -> None:
        with runtime.db.write() as conn:
            now = clock.now(conn)
            conn.execute(statement, {"hostname": HOSTNAME, "created_at": now, "updated_at": now})

    report()
    ticker.repeat(runtime, "conductor-heartbeat", _INTERVAL, report)


def is_alive(conn: sa.Connection, conductor: Row) -> bool:
    return bool(conductor.updated_at > clock.after(conn, -_DOWN_AFTER))


def alive(conn: sa.Connection) -> list[str]:
    return sorted(row.hostname for row in conn.execute(sa.select(conductors)).all() if is_alive(conn, row))


def page(conn: sa.Connection, window: pages.Window) -> pages.Page:
    return pages.fetch(conn, sa.select(conductors), window, conductors.c.hostname)


def get(conn: sa.Connection, hostname: str) -> Row:
    if row := conn.execute(sa.select(conductors).filter_by(hostname=hostname.lower())).first():
        return row
    raise NotFound(f"Conductor {hostname} could not be found.")
