"""Ending waits that have lasted too long, and releasing what hosts that are off can no longer hold."""

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import builds, fencing, lifecycle, migrations, move_steps, servers, stays
from compute_api.servers import Phase
from compute_api.tables import servers as server_table
from rackwright_common.auth.caller import NOBODY
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler.ledger import stamps

_BATCH = 200
_MOMENTS = server_table.c.deadline, server_table.c.expires_at
_EARLIEST = sa.select(*(sa.select(sa.func.min(column)).scalar_subquery() for column in _MOMENTS))
_OUTAGE = 5.0  # A deadline that is noticed this late passed while we were away.


def give_time_again(conn: sa.Connection, conf: cfg.ConfigOpts) -> None:
    """After our own outage. A host may have had nobody to answer, and a user no way to renew a lease."""
    stamps.lock(conn)
    at_least = clock.after(conn, min(conf.service_down_time, conf.instance_build_timeout))
    for column in _MOMENTS:
        conn.execute(server_table.update().where(column < at_least).values({column: at_least}))


def enforce(run: Run) -> Outcome:
    conf = run.runtime.conf
    with run.runtime.db.read() as conn:
        any_work = _next_in(conn, 1) <= 0 or _on_dead_hosts(conn) or move_steps.cut_off(conn)
    if any_work:
        with run.write() as conn:
            stamps.lock(conn)
            if _next_in(conn, 0) < -_OUTAGE:
                give_time_again(conn, conf)
            for stay_uuid, why in _on_dead_hosts(conn):
                lifecycle.release(conn, conf, stays.get(conn, stay_uuid), why)
            for migration in move_steps.cut_off(conn):
                move_steps.ask_target(conn, migration)
            for server in _overdue(conn, server_table.c.expires_at):
                lifecycle.delete(conn, conf, server, NOBODY, "The lease has expired. ")
            for server in _overdue(conn, server_table.c.deadline):
                _give_up(conn, conf, server)
    with run.runtime.db.read() as conn:
        wait = _next_in(conn, float("inf"))
        if stays.withdrawn(conn) or migrations.sending(conn):
            wait = min(wait, conf.report_interval)
    return Done() if wait == float("inf") else Again(max(wait, 0.0))


def _next_in(conn: sa.Connection, if_none: float) -> float:
    return clock.seconds_until_first(conn, conn.execute(_EARLIEST).one(), if_none)


def _overdue(conn: sa.Connection, moment: sa.ColumnElement[object]) -> list[Row]:
    return list(conn.execute(sa.select(server_table).where(moment <= clock.now(conn)).limit(_BATCH)))


def _on_dead_hosts(conn: sa.Connection) -> list[tuple[str, str]]:
    leaving = stays.withdrawn(conn)
    off = {uuid: fencing.why_off(conn, uuid) for uuid in {stay.host_uuid for stay in leaving}}
    return [(stay.uuid, why) for stay in leaving if (why := off[stay.host_uuid])]


def _give_up(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row) -> None:
    if server.phase == Phase.SCHEDULING:
        builds.give_up(conn, server, "No scheduler placed it within instance_build_timeout.")
    elif server.phase == Phase.QUEUED:
        builds.stop_waiting(conn, server)
    elif server.phase == Phase.SPAWNING and (home := stays.home_of(conn, server.uuid)):
        option = (
            "[libvirt] transfer_timeout"
            if home.progress == stays.Progress.BEGUN
            else "instance_build_timeout"
        )
        why = f"Its host did not confirm it within {option}."
        if may_run := servers.is_guest(server) and not fencing.why_off(conn, home.host_uuid):
            why += " That host may be running it, so no other is tried."
        builds.fail(conn, conf, server, home, why, for_good=may_run)
    elif server.phase == Phase.DELETING:
        host = server.host_name or "A host"
        why = f"Deleted. {host} is silent, so its claim stays until it answers or is off."
        servers.move(conn, server, Phase.DELETED, why, level="warning")
    elif server.phase == Phase.VERIFYING:
        move_steps.confirm_by_itself(conn, conf, server)
    elif server.migration_uuid:
        move_steps.time_out(conn, conf, server)
    else:
        why = f"A host did not answer while it was {server.phase}. It carries on if that host does."
        servers.move(conn, server, Phase.ERROR, why)
