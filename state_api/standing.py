"""Where each host stands: its grains and their approval, its last highstate, and its drift."""

import hashlib
import json
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api.deploying import first_boot
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import put
from rackwright_common.errors import Conflict, some
from rackwright_common.reconciler import tasks
from scheduler import convergence, hosts
from scheduler.ledger import stamps
from state_api import facts
from state_api.host.protocol import FACTS
from state_api.tables import state_hosts, state_mine

_HISTORY = [column for column in state_hosts.c if column.name not in ("grains", "approved")]


def find(conn: sa.Connection, host_uuid: str) -> Row | None:
    return conn.execute(sa.select(state_hosts).filter_by(host_uuid=host_uuid)).first()


def with_grains(conn: sa.Connection, host_uuids: Collection[str] | None = None) -> dict[str, Row]:
    """Of those that are pinned."""
    query = sa.select(state_hosts.c.host_uuid, state_hosts.c.grains, state_hosts.c.approved)
    query = query if host_uuids is None else query.where(state_hosts.c.host_uuid.in_(host_uuids))
    return {row.host_uuid: row for row in conn.execute(query.where(state_hosts.c.approved.is_not(None)))}


def histories(conn: sa.Connection, host_uuids: Collection[str] | None = None) -> dict[str, Row]:
    query = sa.select(*_HISTORY, state_hosts.c.approved.is_not(None).label("is_pinned"))
    query = query if host_uuids is None else query.where(state_hosts.c.host_uuid.in_(host_uuids))
    return {row.host_uuid: row for row in conn.execute(query)}


def history(conn: sa.Connection, host_uuid: str) -> Row | None:
    return histories(conn, [host_uuid]).get(host_uuid)


def take_grains(
    conn: sa.Connection, conf: cfg.ConfigOpts, host_uuid: str, reported: Mapping[str, Any]
) -> None:
    """The first are pinned."""
    grains = {
        key: value for key, value in reported.items() if key != FACTS and not facts.breaks_lines([key, value])
    }
    if (before := find(conn, host_uuid)) and before.grains == grains:
        return
    stamps.lock(conn)
    host, before = hosts.get(conn, host_uuid), find(conn, host_uuid)
    if unsafe := sorted(reported.keys() - grains.keys() - {FACTS}):
        said = f"These grains hold line breaks, so targets and pillar do not see them: {', '.join(unsafe)}."
        events.record(conn, hosts.subject(host), "grains_left_out", said, "warning")
    claims = facts.of_host(conn, conf, host).claims(grains)
    if before and before.approved is not None:
        put(conn, state_hosts, {"host_uuid": host_uuid, "grains": grains})
        if changed := [key for key, _, _ in facts.differences(before.approved, claims)]:
            said = f"Its {some(changed, 20)} changed. See 'rackwright state grains {host.name}'."
            events.record(conn, hosts.subject(host), "grains_changed", said)
        return
    put(conn, state_hosts, {"host_uuid": host_uuid, "grains": grains, "approved": claims})
    tasks.wake(conn, convergence.NEWCOMERS)


def digest(claims: facts.Claims) -> str:
    return hashlib.sha256(json.dumps(claims, sort_keys=True).encode()).hexdigest()


def approve(conn: sa.Connection, conf: cfg.ConfigOpts, ident: str, seen: str) -> None:
    """`seen` is the digest of the claims that were looked at, so that nothing is slipped in meanwhile."""
    stamps.lock(conn)
    host = hosts.get(conn, ident)
    if not (row := find(conn, host.uuid)) or row.approved is None:
        raise Conflict(f"{host.name} has not reported its grains yet.")
    claims = facts.of_host(conn, conf, host).claims(row.grains)
    if digest(claims) != seen:
        raise Conflict(f"The grains of {host.name} have changed again. Look at them once more.")
    if changes := [
        f"{key} = {json.dumps(new)[:200]}" for key, _, new in facts.differences(row.approved, claims)
    ]:
        put(conn, state_hosts, {"host_uuid": host.uuid, "approved": claims})
        events.record(conn, hosts.subject(host), "grains_approved", f"Approved: {'; '.join(changes)}.")


def start_over(conn: sa.Connection, host: Row) -> None:
    """A host that rejoins may have been reinstalled."""
    for table in (state_mine, state_hosts):
        conn.execute(table.delete().filter_by(host_uuid=host.uuid))
    hosts.set_converged(conn, host.uuid, False)


def note_highstate(
    conn: sa.Connection, host_uuid: str, job_uuid: str, status: str, *, converged: bool
) -> None:
    hosts.set_converged(conn, host_uuid, converged)
    if converged:
        first_boot.note_converged(conn, host_uuid)
    row = {"highstate_job": job_uuid, "highstate_status": status, "highstate_at": clock.now(conn)}
    no_drift = dict.fromkeys(("drift", "drift_error", "drift_job", "drift_at")) if converged else {}
    put(conn, state_hosts, {"host_uuid": host_uuid, **row, **no_drift})


def note_test(
    conn: sa.Connection, host: Row, job_uuid: str, states: Mapping[str, Any], error: str | None
) -> None:
    """`states` are those that would change or fail. Their diffs stay with the job."""
    drift = [_outline(key, state) for key, state in states.items()]
    before = history(conn, host.uuid)
    row = {"drift": drift, "drift_error": error, "drift_job": job_uuid, "drift_at": clock.now(conn)}
    put(conn, state_hosts, {"host_uuid": host.uuid, **row})
    if drift and before and before.highstate_at and drift != before.drift:
        said = f"{len(drift)} state(s) have drifted: {some([each['id'] for each in drift], 20)}."
        events.record(conn, hosts.subject(host), "drifted", said, "warning")


def _outline(key: str, state: Mapping[str, Any]) -> dict[str, Any]:
    parts = key.split("_|-")
    return {
        "id": str(state.get("__id__", key))[:255],
        "function": f"{parts[0]}.{parts[-1]}"[:255],
        "sls": str(state.get("__sls__") or "")[:255],
        "fails": state.get("result") is False,
    }
