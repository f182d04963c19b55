"""Starting, stopping, renewing and deleting servers, and releasing what their hosts have let go of."""

from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import bindings
from compute_api import actions, guests, holdings, migrations, move_steps, queueing, servers, stays, usage
from compute_api.goals import RUNNING, Goal, for_power
from compute_api.servers import Phase
from rackwright_common import events
from rackwright_common.auth.caller import Caller
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.reconciler import tasks


class Switch(NamedTuple):
    action: str
    goal: Goal
    phase: Phase
    origins: tuple[Phase, ...]


START = Switch("start", Goal.RUN, Phase.STARTING, (Phase.STOPPED, Phase.ERROR))
STOP = Switch("stop", Goal.STOP, Phase.STOPPING, (Phase.ACTIVE, Phase.ERROR))
REBOOT = Switch("reboot", Goal.REBOOT, Phase.REBOOTING, (Phase.ACTIVE,))
RESET = Switch(
    "reboot", Goal.RESET, Phase.RESETTING, (Phase.ACTIVE, Phase.STOPPED, Phase.REBOOTING, Phase.ERROR)
)


def switch(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, how: Switch, by: Caller) -> None:
    """Under the ledger's lock, like all that follows."""
    servers.require_phase(server, how.action, *how.origins)
    if (home := stays.home_of(conn, server.uuid)) is None:
        raise Conflict(f"Cannot {how.action} the server {server.name}: it was never built. Delete it.")
    if server.migration_uuid or home.goal == Goal.KEEP:
        raise Conflict(
            f"Cannot {how.action} the server {server.name}: another host may be running it. "
            "That host must answer, be powered off or be forced down."
        )
    if why := stays.why_unable(conn, home, is_guest=servers.is_guest(server)):
        raise Conflict(f"Cannot {how.action} the server {server.name}: {why}", code="host_unable")
    actions.end(conn, server.uuid, "A hard reboot took its place.")
    actions.begin(conn, [server.uuid], how.action, by)
    stays.order(conn, home, how.goal)
    timeout = conf.instance_build_timeout + conf.shutdown_timeout
    servers.move(
        conn,
        server,
        how.phase,
        f"Told {home.host_name} to {how.goal} it.",
        timeout=timeout,
        wants_running=how.goal in RUNNING,
    )


def follow_power(conn: sa.Connection, server: Row, home: Row, *, running: bool) -> None:
    """Its guest has shut itself down, or somebody on the host has stopped it."""
    if server.phase in (Phase.ACTIVE, Phase.STOPPED, Phase.VERIFYING):
        stays.order(conn, home, for_power(running))
        if server.phase == Phase.VERIFYING:
            servers.change(conn, server, wants_running=running)
        else:
            phase, why = (Phase.ACTIVE, "It was started") if running else (Phase.STOPPED, "It has stopped")
            servers.move(conn, server, phase, f"{why} without being told to.", wants_running=running)


def edit(conn: sa.Connection, server: Row, **values: Any) -> Row:
    servers.change(conn, server, **values)
    stays.refresh(conn, server.uuid)
    return servers.current(conn, server.uuid)


def renew(conn: sa.Connection, server: Row, seconds: int) -> None:
    """Its time starts again, now or when it is ready."""
    if servers.is_guest(server):
        raise Conflict(f"The server {server.name} is a guest, and only a lease can expire.")
    if server.phase == Phase.DELETING:
        raise Conflict(f"The lease {server.name} has ended.")
    expiry = clock.after(conn, seconds) if server.launched_at else None
    servers.change(conn, server, lease_time=seconds, expires_at=expiry)
    if seconds != server.lease_time:  # Hosts see a routine renewal when they next look anyway.
        stays.refresh(conn, server.uuid)
    tasks.wake(conn, servers.DEADLINES, after=seconds)


def delete(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, by: Caller, why: str = "") -> None:
    if server.phase == Phase.DELETING:
        return
    overtaken = "The server was deleted meanwhile."
    actions.end(conn, server.uuid, overtaken)
    actions.begin(conn, [server.uuid], "delete", by)
    usage.end(conn, server)
    if server.migration_uuid:
        move = migrations.get(conn, server.migration_uuid)
        migrations.close(conn, server, move, migrations.Status.CANCELLED, overtaken)
    if server.waits_until:
        queueing.earmark(conn, server, ())
    if holdings.withdraw(conn, server):
        said = f"{why}Waiting for {server.host_name or 'its host'} to let go."
        servers.move(
            conn, server, Phase.DELETING, said, timeout=conf.instance_delete_timeout, expires_at=None
        )
    else:
        _forget(conn, server)
        servers.move(conn, server, Phase.DELETED, "Deleted. It held nothing.")
    tasks.wake(conn, servers.PLACING, servers.QUEUE)


def release(conn: sa.Connection, conf: cfg.ConfigOpts, stay: Row, why: str) -> None:
    """When its host has let go, or is known to be off."""
    server = servers.current(conn, stay.server_uuid)
    left = holdings.end(conn, server, stay)
    if server.phase == Phase.DELETING and not left:
        servers.move(conn, server, Phase.DELETED, f"Deleted and released: {why}")
    else:
        events.record(conn, servers.subject(server), "released", f"Released: {why}")
    if left:
        move_steps.resume_if_alone(conn, conf, server)
    elif server.phase in (Phase.DELETING, Phase.DELETED):
        _forget(conn, server)
    elif server.phase == Phase.ERROR and servers.is_guest(server):
        guests.take_address_back(conn, server)


def _forget(conn: sa.Connection, server: Row) -> None:
    bindings.release(conn, server.uuid)
    if servers.is_guest(server):
        guests.forget(conn, server)
