"""The service processes that use this database. Each says now and then that it runs, and with what."""

import os
import socket
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from rackwright_common import VERSION, key_files, ticker
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.faults import TRANSIENT_ERRORS
from rackwright_common.db.writes import put
from rackwright_common.runtime import Runtime
from rackwright_common.tables import processes

ALL_IN_ONE = "serve"
INTERVAL, GONE_AFTER = 5, 20


def announce(runtime: Runtime, service: str) -> None:
    """Until the runtime closes."""
    own = {
        "uuid": str(uuid.uuid4()),
        "machine": socket.gethostname(),
        "state_path": str(runtime.state_path.resolve()),
        "pid": os.getpid(),
        "service": service,
        "version": VERSION,
    }

    def report() -> None:
        key_ids = [key.id for key in key_files.read(runtime.vault.key_file)]
        with runtime.db.write() as conn:
            now = clock.now(conn)
            seen = {"key_ids": key_ids, "clock_ahead": time.time() - now.timestamp(), "seen_at": now}
            put(conn, processes, own | seen)

    def withdraw() -> None:
        with suppress(*TRANSIENT_ERRORS), runtime.db.write() as conn:
            conn.execute(processes.delete().filter_by(uuid=own["uuid"]))

    report()
    runtime.on_close(withdraw)
    ticker.repeat(runtime, "processes", INTERVAL, report)


def running(conn: sa.Connection) -> list[Row]:
    """One that was killed still counts for GONE_AFTER seconds. Older schemas have no record of any."""
    if not sa.inspect(conn).has_table(processes.name):
        return []
    query = sa.select(processes).where(processes.c.seen_at > clock.after(conn, -GONE_AFTER))
    return list(conn.execute(query.order_by(processes.c.machine, processes.c.service, processes.c.pid)))


def elsewhere(conn: sa.Connection, state_path: Path) -> list[Row]:
    """Those that have another state folder, and so their own copy of the keys."""
    here = socket.gethostname(), str(state_path.resolve())
    return [each for each in running(conn) if (each.machine, each.state_path) != here]


def named(rows: Iterable[Row]) -> str:
    return ", ".join(f"{each.service} on {each.machine} (pid {each.pid})" for each in rows)


def folders(rows: Iterable[Row]) -> str:
    return ", ".join(sorted({f"{each.machine}:{each.state_path}" for each in rows}))


def forget_gone(conn: sa.Connection) -> None:
    conn.execute(processes.delete().where(processes.c.seen_at < clock.after(conn, -3600)))
