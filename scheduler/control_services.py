"""The machines on which a scheduler or a compute service runs, and when each last said so."""

import socket
import uuid
from datetime import timedelta

import sqlalchemy as sa

from rackwright_common import ticker
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import upserting
from rackwright_common.runtime import Runtime
from scheduler.tables import control_services


class Presence:
    """Reports for all of this process's services at once."""

    def __init__(self, runtime: Runtime) -> None:
        self._db, self._host = runtime.db, socket.gethostname()[:255]
        self._programs: list[str] = []
        self._put = upserting(
            runtime.db.engine.dialect.name, control_services, lambda new: {"seen_at": new.seen_at}, key="uuid"
        )
        ticker.repeat(runtime, "control-services", runtime.conf.report_interval, self._report)

    def announce(self, program: str) -> None:
        self._programs.append(program)
        self._report()

    def _report(self) -> None:
        with self._db.write() as conn:
            for program in self._programs:
                known = str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{program}.{self._host}"))
                # An upsert would use up a number of the sequence each time.
                if not conn.execute(
                    control_services.update().filter_by(uuid=known).values(seen_at=clock.now(conn))
                ).rowcount:
                    conn.execute(
                        self._put,
                        {"uuid": known, "host": self._host, "program": program, "seen_at": clock.now(conn)},
                    )


def listing(conn: sa.Connection, down_seconds: float) -> list[Row]:
    up = control_services.c.seen_at >= clock.now(conn) - timedelta(seconds=down_seconds)
    return list(conn.execute(sa.select(control_services, up.label("up")).order_by(control_services.c.id)))


def forget(conn: sa.Connection, service_uuid: str) -> None:
    """One that still runs comes back with its next report."""
    conn.execute(control_services.delete().filter_by(uuid=service_uuid))
