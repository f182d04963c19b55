"""The first highstate of a host whose aggregate or deploy asks for one. A failed one is not repeated."""

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api.deploying import first_boot
from rackwright_common import events
from rackwright_common.auth import noauth
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler import aggregates, convergence, hosts, memberships
from scheduler.ledger import stamps
from state_api import jobs, parts, standing
from state_api.invocations import Invocation
from state_api.sources import snapshots
from state_api.targeting import Target

_RETRY_SECONDS = 15.0


def converge(run: Run) -> Outcome:
    runtime = run.runtime
    with runtime.db.read() as conn:
        if not (newcomers := _newcomers(conn, runtime.conf)):
            return Done()
        if not _ready(conn, newcomers):
            return Again(_RETRY_SECONDS)
    try:
        snapshot = snapshots.take(runtime)
    except Conflict as failure:
        with run.write() as conn:
            stamps.lock(conn)
            for uuid in first_boot.converging(conn) & {host.uuid for host in newcomers}:
                first_boot.note_hindrance(conn, uuid, failure.message)
            for host in newcomers[:100]:
                events.record(
                    conn,
                    hosts.subject(host),
                    "not_converged",
                    f"It waits for its first highstate. {failure.message}",
                    "error",
                )
        return Again(_RETRY_SECONDS)
    with run.write() as conn:
        stamps.lock(conn)
        if chosen := _ready(conn, _newcomers(conn, runtime.conf)):
            order = jobs.Order(Target.listing(chosen), Invocation("state.apply"), None, jobs.Purpose.NEWCOMER)
            jobs.create(conn, runtime, order, snapshot, chosen)
    return Again(_RETRY_SECONDS)


def gated(conn: sa.Connection) -> set[str]:
    """The uuids of the hosts that get work only while their last highstate has succeeded."""
    if not any(convergence.is_required(each.properties) for each in aggregates.listing(conn)):
        return set()
    among = memberships.aggregates_by_provider(conn).items()
    return {uuid for uuid, own in among if any(convergence.is_required(each.properties) for each in own)}


def _newcomers(conn: sa.Connection, conf: cfg.ConfigOpts) -> list[Row]:
    wanted, deployed = gated(conn), first_boot.converging(conn)
    if noauth.is_on(conf) or not (wanted or deployed or conf.state.converge_new_hosts):
        return []
    fresh = {uuid for uuid, row in standing.histories(conn).items() if row.is_pinned and not row.highstate_at}
    wanted = fresh if conf.state.converge_new_hosts else fresh & wanted
    deployed &= fresh  # These do not wait to be enabled.
    everyone = hosts.everyone(conn) if wanted or deployed else []
    return [host for host in everyone if host.uuid in deployed or (host.uuid in wanted and host.enabled)]


def _ready(conn: sa.Connection, newcomers: list[Row]) -> list[Row]:
    coming = parts.awaiting_highstate(conn)
    return [host for host in newcomers if hosts.is_up(host) and host.uuid not in coming]
