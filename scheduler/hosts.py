"""Hosts: machines whose agent has joined. A host's uuid is that of its root provider."""

import json
from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.auth import host_access
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.db.database import signal_after_commit
from rackwright_common.errors import Conflict, NotFound, did_you_mean
from rackwright_common.http.models import is_row_id
from rackwright_common.reconciler import tasks
from scheduler import convergence
from scheduler.ledger import providers, stamps, traits
from scheduler.tables import heartbeats, hosts
from scheduler.vocabulary import DISABLED, RUNS_GUESTS

WORK_SIGNAL = "host-work"
_NEW = "It is new. Enable it with 'rackwright host enable'."
_WITH_HEARTBEAT = sa.select(hosts, heartbeats.c.seen_at).join(
    heartbeats, heartbeats.c.host_uuid == hosts.c.uuid
)
_NAMED = _WITH_HEARTBEAT.where(
    (hosts.c.uuid == sa.bindparam("uuid")) | (hosts.c.name == sa.bindparam("name"))
)
_IS_HOST = hosts.c.uuid == sa.bindparam("host")
_UPDATE = hosts.update().where(_IS_HOST)
_FAILED_BUILDS = sa.select(hosts.c.failed_builds).where(_IS_HOST)
_VERSIONS = sa.select(hosts.c.work_version, hosts.c.workload_version).where(_IS_HOST)


def subject(host: Row) -> events.Subject:
    return events.Subject("host", host.uuid, host.name)


def create(conn: sa.Connection, name: str, *, enabled: bool) -> Row:
    uuid, now = providers.create(conn, name, keeper=providers.Keeper.HOST), clock.now(conn)
    state = {"enabled": enabled, "disabled_reason": None if enabled else _NEW, "up": True}
    # The machine may have been another host before, and its agent acts on no older version than it has seen.
    versions = dict.fromkeys(("work_version", "workload_version"), stamps.lock(conn))
    conn.execute(
        hosts.insert(),
        {"uuid": uuid, "name": name, "joined_at": now, "never_enabled": not enabled} | state | versions,
    )
    conn.execute(heartbeats.insert(), {"host_uuid": uuid, "seen_at": now})
    _show_disabled(conn, uuid, not enabled)
    tasks.wake(conn, convergence.NEWCOMERS)
    return get(conn, uuid)


def find(conn: sa.Connection, ident: str) -> Row | None:
    """By uuid or name. No name has the form of a uuid."""
    return conn.execute(_NAMED, {"uuid": ident, "name": ident}).first()


def get(conn: sa.Connection, ident: str) -> Row:
    if host := find(conn, ident):
        return host
    raise NotFound(
        f"No host named {ident} has joined." + did_you_mean(ident, conn.scalars(sa.select(hosts.c.name)))
    )


def names_of(conn: sa.Connection, host_uuids: Sequence[str]) -> dict[str, str]:
    """Of those that exist. When many are asked for, it has every other host too."""
    query = sa.select(hosts.c.uuid, hosts.c.name)
    return dict(
        conn.execute(query if len(host_uuids) > 500 else query.where(hosts.c.uuid.in_(host_uuids))).all()
    )


def remove(conn: sa.Connection, host: Row) -> None:
    """With its providers. Nothing may hold any of them."""
    conn.execute(heartbeats.delete().filter_by(host_uuid=host.uuid))
    conn.execute(hosts.delete().filter_by(uuid=host.uuid))
    providers.delete_tree(conn, providers.get(conn, host.uuid))


def note_agent_version(conn: sa.Connection, host_uuid: str, version: str | None) -> None:
    conn.execute(_UPDATE, {"host": host_uuid, "agent_version": version})


def numbered(conn: sa.Connection, number: str) -> Row | None:
    is_number = is_row_id(number)
    return conn.execute(_WITH_HEARTBEAT.where(hosts.c.id == int(number))).first() if is_number else None


def is_up(host: Row) -> bool:
    return bool(host.up and not host.forced_down)


def runs_guests(conn: sa.Connection, host_uuid: str) -> bool:
    """Whether its agent reaches a libvirt."""
    return RUNS_GUESTS in traits.of(conn, host_uuid)


def page(conn: sa.Connection, window: pages.Window, name_part: str | None = None) -> pages.Page:
    named = [hosts.c.name.icontains(name_part, autoescape=True)] if name_part else []
    return pages.fetch(conn, _WITH_HEARTBEAT.where(*named), window, hosts.c.uuid)


def with_heartbeats(conn: sa.Connection, name: str | None = None) -> list[Row]:
    named = [] if name is None else [hosts.c.name == name]
    return list(conn.execute(_WITH_HEARTBEAT.where(*named).order_by(hosts.c.name)))


def everyone(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(sa.select(hosts).order_by(hosts.c.name)))


def set_enabled(conn: sa.Connection, ident: str, enabled: bool, reason: str | None = None) -> Row:
    stamps.lock(conn)
    host = get(conn, ident)
    if enabled and not host_access.has_credential(conn, host.uuid):
        raise Conflict(
            f"{host.name} was revoked. Admit it with 'rackwright host token --rejoin {host.name}'."
        )
    _revise(
        conn,
        host.uuid,
        enabled=enabled,
        disabled_reason=None if enabled else reason,
        never_enabled=host.never_enabled and not enabled,
        restored_digest=None if enabled else host.restored_digest,
    )
    _show_disabled(conn, host.uuid, not enabled)
    if enabled:
        tasks.wake(conn, convergence.NEWCOMERS)
        events.record(conn, subject(host), "enabled", "Enabled: it may be given workloads.")
    else:
        events.record(conn, subject(host), "disabled", f"Disabled: {reason or 'no reason was given.'}")
    return get(conn, ident)


def set_forced_down(conn: sa.Connection, ident: str, down: bool) -> None:
    """The operator's word that it is fenced. It then gets no work, whatever its heartbeats say."""
    stamps.lock(conn)
    host = get(conn, ident)
    _revise(conn, host.uuid, forced_down=down, forced_down_at=clock.now(conn) if down else None)
    if host.forced_down != down:
        events.record(
            conn, subject(host), "forced_down", "Forced down." if down else "No longer forced down."
        )


def set_converged(conn: sa.Connection, host_uuid: str, converged: bool) -> None:
    stamps.lock(conn)
    if get(conn, host_uuid).converged != converged:
        _revise(conn, host_uuid, converged=converged)


def describe(
    conn: sa.Connection, host_uuid: str, address: str | None, capabilities: Mapping[str, object]
) -> None:
    """`capabilities` has the keys of `host_state.REPORTED`."""
    stamps.lock(conn)
    host, text = get(conn, host_uuid), json.dumps(capabilities, sort_keys=True)
    if (host.address, host.capabilities) != (address, text):
        _revise(conn, host_uuid, address=address, capabilities=text)


def note_build(conn: sa.Connection, host_uuid: str, *, failed: bool, penalty_seconds: float) -> None:
    """A success clears the count of failures, and so does the time that a penalty lasts."""
    stamps.lock(conn)
    if failed:
        host = get(conn, host_uuid)
        recent = host.failed_at and host.failed_at > clock.after(conn, -penalty_seconds)
        _revise(
            conn, host_uuid, failed_builds=host.failed_builds + 1 if recent else 1, failed_at=clock.now(conn)
        )
    elif conn.scalar(_FAILED_BUILDS, {"host": host_uuid}):
        _revise(conn, host_uuid, failed_builds=0, failed_at=None)


def announce_work(conn: sa.Connection, host_uuids: Collection[str]) -> int:
    """Raise these hosts' work version, which ends their long polls. Returns the new version."""
    version = stamps.lock(conn)
    _announce(conn, host_uuids, work_version=version, workload_version=version)
    return version


def announce_jobs(conn: sa.Connection, host_uuids: Collection[str]) -> None:
    """As `announce_work`, but their agents need ask only the state service."""
    _announce(conn, host_uuids, work_version=stamps.lock(conn))


def _announce(conn: sa.Connection, host_uuids: Collection[str], **versions: int) -> None:
    if host_uuids:
        conn.execute(_UPDATE, [{"host": uuid, **versions} for uuid in host_uuids])
        signal_after_commit(conn, WORK_SIGNAL)


def versions(conn: sa.Connection, host_uuid: str) -> tuple[int, int]:
    """Its work version, and that at the last change that was more than a state job."""
    version, workloads = conn.execute(_VERSIONS, {"host": host_uuid}).one()
    return version, workloads


def work_version(conn: sa.Connection, host_uuid: str) -> int:
    return versions(conn, host_uuid)[0]


def _revise(conn: sa.Connection, host_uuid: str, **values: object) -> None:
    conn.execute(hosts.update().filter_by(uuid=host_uuid).values(values))
    stamps.mark_revised(conn, host_uuid)


def _show_disabled(conn: sa.Connection, host_uuid: str, disabled: bool) -> None:
    """As Nova does, so that a query for candidates can leave the host out."""
    others = traits.of(conn, host_uuid) - {DISABLED}
    traits.replace(conn, host_uuid, others | {DISABLED} if disabled else others)
