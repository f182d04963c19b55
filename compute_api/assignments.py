"""What each host should hold, and what follows when it says what it does hold.

Resources are released in one place only: when the host has let go, or is known to be off.
"""

from collections.abc import Mapping

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import bindings
from compute_api import flavors, servers
from compute_api.servers import Phase
from compute_api.tables import assignments
from compute_api.tables import servers as server_table
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.reconciler import tasks
from scheduler import hosts
from scheduler.decisions import Choice, Request
from scheduler.ledger import claims, stamps
from scheduler.ledger.consumers import SERVER_TYPE, Consumer

_ASSIGNED = sa.select(server_table, assignments.c.wanted, assignments.c.version).join(assignments)


def assign(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, choice: Choice) -> bool:
    """Claim, bind and tell the host, or return False with nothing written if the claim is lost."""
    owner = Consumer(
        server.uuid, server.project_id, server.user_id, is_server=True, consumer_type=SERVER_TYPE
    )
    if not claims.claim(
        conn, owner._replace(group_uuid=server.request.get("group_uuid"), building=True), choice
    ):
        return False
    profile_name = server.flavor["extra_specs"].get(flavors.PROFILE_KEY)
    loads_images = flavors.loads_images(Request.model_validate(server.request))
    bindings.bind(
        conn, conf, bindings.Owner(server.uuid, server.project_id, profile_name, loads_images), choice.devices
    )
    version = hosts.announce_work(conn, [choice.host_uuid])
    row = {"server_uuid": server.uuid, "host_uuid": choice.host_uuid, "wanted": True, "version": version}
    conn.execute(assignments.insert(), row)
    return True


def withdraw(conn: sa.Connection, server: Row) -> bool:
    """Ask the host to let go. Returns False if the server holds nothing."""
    mine = assignments.c.server_uuid == server.uuid
    wanted = conn.scalar(sa.select(assignments.c.wanted).where(mine))
    if wanted:
        version = hosts.announce_work(conn, [server.host_uuid])
        conn.execute(assignments.update().where(mine).values(wanted=False, version=version))
        tasks.wake(conn, servers.DEADLINES)
    return wanted is not None


def delete_server(
    conn: sa.Connection, conf: cfg.ConfigOpts, server_uuid: str, project_id: str | None
) -> None:
    stamps.lock(conn)
    server = servers.get(conn, server_uuid, project_id)
    if server.phase == Phase.DELETING:
        return
    if withdraw(conn, server):
        why = f"Waiting for {server.host_name} to let go."
        servers.move(conn, server, Phase.DELETING, why, timeout=conf.instance_delete_timeout)
    else:
        bindings.release(conn, server.uuid)
        servers.move(conn, server, Phase.DELETED, "Deleted. It held nothing.")


def wanted_on(conn: sa.Connection, host_uuid: str) -> list[Row]:
    query = _ASSIGNED.where(assignments.c.host_uuid == host_uuid, assignments.c.wanted)
    return list(conn.execute(query.order_by(server_table.c.id)))


def withdrawn(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(_ASSIGNED.where(~assignments.c.wanted)))


def take_report(
    conn: sa.Connection, conf: cfg.ConfigOpts, host_uuid: str, version: int, held: Mapping[str, str | None]
) -> None:
    """The host has acted on `version`. `held` maps each server that it has or tried to an error, or None."""
    covered = _ASSIGNED.where(assignments.c.host_uuid == host_uuid, assignments.c.version <= version)
    unsettled = covered.where(~assignments.c.wanted | (server_table.c.phase == Phase.SPAWNING))
    if not any(held.values()) and not conn.execute(unsettled.limit(1)).first():
        return  # Most reports change nothing, and a whole fleet sends one after each state job.
    stamps.lock(conn)
    for server in conn.execute(covered).all():
        error = held.get(server.uuid)
        if server.uuid not in held:
            if not server.wanted:
                release(conn, server, f"{server.host_name} has let go.")
            elif failure := bindings.of_servers(conn, [server.uuid])[server.uuid].failure:
                fail_build(conn, conf, server, failure)
        elif server.phase == Phase.SPAWNING and error:
            fail_build(conn, conf, server, f"The host could not take it: {error}")
        elif server.phase == Phase.SPAWNING:
            servers.move(conn, server, Phase.ACTIVE, f"{server.host_name} holds it.")
            _end_build(conn, conf, server, failed=False)
        elif error:  # Its job may be running, so nothing is taken from it.
            events.record(conn, servers.subject(server), "host_error", error, "warning")


def fail_build(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, why: str) -> None:
    servers.move(conn, server, Phase.ERROR, why)
    _end_build(conn, conf, server, failed=True)
    withdraw(conn, server)


def release(conn: sa.Connection, server: Row, why: str) -> None:
    claims.release(conn, server.uuid)
    bindings.release(conn, server.uuid, keep_failed=server.phase == Phase.ERROR)
    conn.execute(assignments.delete().where(assignments.c.server_uuid == server.uuid))
    if server.phase == Phase.DELETING:
        servers.move(conn, server, Phase.DELETED, f"Deleted and released: {why}")
    else:
        events.record(conn, servers.subject(server), "released", f"Released: {why}")


def _end_build(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, *, failed: bool) -> None:
    claims.end_build(conn, server.uuid, server.host_uuid)
    seconds = conf.filter_scheduler.build_failure_penalty_time
    hosts.note_build(conn, server.host_uuid, failed=failed, penalty_seconds=seconds)
