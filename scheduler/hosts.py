"""Hosts: machines whose agent has joined. A host's uuid is that of its root provider."""

from collections.abc import Collection

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.auth import host_access
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.db.database import signal_after_commit
from rackwright_common.errors import Conflict, NotFound, did_you_mean
from scheduler.ledger import providers, stamps
from scheduler.tables import heartbeats, hosts

WORK_SIGNAL = "host-work"
_NEW = "It is new. Enable it with 'rackwright host enable'."
_WITH_HEARTBEAT = sa.select(hosts, heartbeats.c.seen_at).join(
    heartbeats, heartbeats.c.host_uuid == hosts.c.uuid
)


def subject(host: Row) -> events.Subject:
    return events.Subject("host", host.uuid, host.name)


def create(conn: sa.Connection, name: str, *, enabled: bool) -> Row:
    uuid, now = providers.create(conn, name), clock.now(conn)
    state = {"enabled": enabled, "disabled_reason": None if enabled else _NEW, "up": True, "work_version": 0}
    conn.execute(hosts.insert(), {"uuid": uuid, "name": name, "joined_at": now} | state)
    conn.execute(heartbeats.insert(), {"host_uuid": uuid, "seen_at": now})
    return get(conn, uuid)


def find(conn: sa.Connection, ident: str) -> Row | None:
    """By uuid or name. No name has the form of a uuid."""
    return conn.execute(_WITH_HEARTBEAT.where(sa.or_(hosts.c.uuid == ident, hosts.c.name == ident))).first()


def get(conn: sa.Connection, ident: str) -> Row:
    if host := find(conn, ident):
        return host
    raise NotFound(
        f"No host named {ident} has joined." + did_you_mean(ident, conn.scalars(sa.select(hosts.c.name)))
    )


def page(conn: sa.Connection, window: pages.Window) -> pages.Page:
    return pages.fetch(conn, _WITH_HEARTBEAT, window, hosts.c.uuid)


def everyone(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(sa.select(hosts).order_by(hosts.c.name)))


def set_enabled(conn: sa.Connection, ident: str, enabled: bool, reason: str | None = None) -> Row:
    stamps.lock(conn)
    host = get(conn, ident)
    if enabled and not host_access.has_credential(conn, host.uuid):
        raise Conflict(
            f"{host.name} was revoked. Admit it with 'rackwright host token --rejoin {host.name}'."
        )
    changes = {"enabled": enabled, "disabled_reason": None if enabled else reason}
    conn.execute(hosts.update().where(hosts.c.id == host.id).values(changes))
    stamps.mark_revised(conn, host.uuid)
    if enabled:
        events.record(conn, subject(host), "enabled", "Enabled: it may be given workloads.")
    else:
        events.record(conn, subject(host), "disabled", f"Disabled: {reason or 'no reason was given.'}")
    return get(conn, ident)


def announce_work(conn: sa.Connection, host_uuids: Collection[str]) -> int:
    """Raise these hosts' work version, which ends their long polls. Returns the new version."""
    version = stamps.lock(conn)
    raising = hosts.update().where(hosts.c.uuid == sa.bindparam("host")).values(work_version=version)
    conn.execute(raising, [{"host": uuid} for uuid in host_uuids])
    signal_after_commit(conn, WORK_SIGNAL)
    return version


def work_version(conn: sa.Connection, host_uuid: str) -> int:
    return int(conn.execute(sa.select(hosts.c.work_version).where(hosts.c.uuid == host_uuid)).scalar_one())
