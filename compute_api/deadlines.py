"""Ending waits that have lasted too long, and releasing what powered-off hosts can no longer hold."""

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import assignments, servers
from compute_api.servers import Phase
from compute_api.tables import servers as server_table
from inventory_api import nodes
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler import hosts
from scheduler.ledger import stamps

_BATCH = 200
_EARLIEST = sa.select(sa.func.min(server_table.c.deadline))
_OUTAGE = 5.0  # A deadline that is noticed this late passed while we were away.


def give_time_again(conn: sa.Connection, conf: cfg.ConfigOpts) -> None:
    """After our own outage. A host may hold a lease that it has had no way to confirm."""
    stamps.lock(conn)
    at_least = clock.after(conn, min(conf.service_down_time, conf.instance_build_timeout))
    conn.execute(server_table.update().where(server_table.c.deadline < at_least).values(deadline=at_least))


def enforce(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        any_work = _overdue(conn) or _on_dead_hosts(conn)
    if any_work:
        with run.write() as conn:
            stamps.lock(conn)
            if (earliest := conn.scalar(_EARLIEST)) and clock.seconds_until(conn, earliest) < -_OUTAGE:
                give_time_again(conn, run.runtime.conf)
            for server in _on_dead_hosts(conn):
                assignments.release(conn, server, f"{server.host_name} is powered off.")
            for server in _overdue(conn):
                _give_up(conn, run.runtime.conf, server)
    with run.runtime.db.read() as conn:
        earliest = conn.scalar(_EARLIEST)
        waits = [max(0.0, clock.seconds_until(conn, earliest))] if earliest else []
        if assignments.withdrawn(conn):
            waits.append(run.runtime.conf.report_interval)
    return Again(min(waits)) if waits else Done()


def _overdue(conn: sa.Connection) -> list[Row]:
    return list(
        conn.execute(sa.select(server_table).where(server_table.c.deadline <= clock.now(conn)).limit(_BATCH))
    )


def _on_dead_hosts(conn: sa.Connection) -> list[Row]:
    leaving = assignments.withdrawn(conn)
    off = {
        uuid
        for uuid in {server.host_uuid for server in leaving}
        if nodes.went_off(conn, hosts.get(conn, uuid))
    }
    return [server for server in leaving if server.host_uuid in off]


def _give_up(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row) -> None:
    if server.phase == Phase.SCHEDULING:
        servers.move(conn, server, Phase.ERROR, "No scheduler placed it within instance_build_timeout.")
    elif server.phase == Phase.SPAWNING:
        assignments.fail_build(
            conn, conf, server, "Its host did not confirm it within instance_build_timeout."
        )
    else:
        why = f"Deleted. {server.host_name} is silent, so its claim stays until it answers or is off."
        servers.move(conn, server, Phase.DELETED, why, level="warning")
