"""A new server's way from the scheduler's answer to ACTIVE, or to ERROR with the reason."""

from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent.pci.guards import PASSTHROUGH
from compute_api import guests, holdings, queueing, servers, stays, usage
from compute_api.goals import Goal
from compute_api.queueing import Party
from compute_api.servers import Phase
from rackwright_common import durations, events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.reconciler import tasks
from scheduler import hosts
from scheduler.decisions import Choice, Decision, Explanation, Request

_WAITING = "Waiting for room. "
_PASSTHROUGH = " A guest gets only devices with 'passthrough: true' in their host's device file."


def reasoning(explanation: Explanation, choice: Choice | None = None) -> dict[str, Any]:
    """The summary names no host. The rest may, so it is for admins."""
    if choice:
        return {
            "summary": explanation.summary,
            "scores": {name: each for name, each in choice.scores.items() if each},
        }
    miss = explanation.nearest_miss
    return {"summary": explanation.summary, "nearest_miss": str(miss) if miss else None}


def begin(
    conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, choice: Choice, explanation: Explanation
) -> None:
    """The choice must be open. Raises QuotaExceeded or PoolExhausted."""
    plan = holdings.Plan(
        choice, server.flavor, Request.model_validate(server.request), reasoning(explanation, choice)
    )
    holdings.begin(conn, conf, server, plan, Goal.RUN)
    if servers.is_guest(server):
        guests.give_address(conn, conf, server)
    _leave_queue(conn, server)
    servers.move(
        conn,
        server,
        Phase.SPAWNING,
        explanation.of(choice),
        timeout=conf.instance_build_timeout,
        host_uuid=choice.host_uuid,
        host_name=choice.host_name,
        zone=choice.zone,
        reasoning=plan.reasoning,
        in_gang=False,
        is_optional=False,
    )


def waiting_because(explanation: Explanation) -> str:
    return events.storable(_WAITING + explanation.summary)


def enqueue(conn: sa.Connection, party: Party, decision: Decision) -> None:
    """Or bring its reason up to date."""
    why: dict[str, Any] = {
        "fault": waiting_because(decision.explanation),
        "reasoning": reasoning(decision.explanation),
    }
    for server in party.members:
        if server.phase == Phase.QUEUED:
            servers.change(conn, server, **why)
        else:
            left = clock.seconds_until(conn, server.waits_until)
            servers.move(conn, server, Phase.QUEUED, why["fault"], timeout=left, **why)
            tasks.wake(conn, servers.PLACING, servers.QUEUE, after=1)
    queueing.earmark(conn, party.first, decision.earmarks)


def refuse(conn: sa.Connection, party: Party, explanation: Explanation) -> None:
    why = explanation.summary + (_PASSTHROUGH if PASSTHROUGH in explanation.summary else "")
    for server in party.members:
        if explanation.nearest_miss:  # Only admins see events, and so the host's name.
            events.record(conn, servers.subject(server), "nearest_miss", str(explanation.nearest_miss))
        give_up(conn, server, why, reasoning=reasoning(explanation))


def stop_waiting(conn: sa.Connection, server: Row) -> None:
    waited = durations.spelled((server.waits_until - server.created_at).total_seconds())
    give_up(conn, server, f"It waited {waited} for room. {server.fault.removeprefix(_WAITING)}")


def give_up(conn: sa.Connection, server: Row, why: str, **values: Any) -> None:
    """On a server that has no host."""
    if server.is_optional:
        drop(conn, server, why)
    else:
        _leave_queue(conn, server)
        earlier = f"{[*server.failures.values()][-1]} No other host took it. " if server.failures else ""
        servers.move(conn, server, Phase.ERROR, earlier + why, **values)
        if servers.is_guest(server) and not stays.of(conn, server.uuid):
            guests.take_address_back(conn, server)


def drop(conn: sa.Connection, server: Row, why: str) -> None:
    _leave_queue(conn, server)
    guests.forget(conn, server)
    servers.move(conn, server, Phase.DELETED, f"It was beyond min_count, and is left out: {why}")


def finish(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, stay: Row) -> None:
    holdings.establish(conn, stay)
    usage.begin(conn, server, stay)
    expiry = clock.after(conn, server.lease_time) if server.lease_time else None
    servers.rest(conn, server, f"{stay.host_name} holds it.", launched_at=clock.now(conn), expires_at=expiry)
    if expiry:
        tasks.wake(conn, servers.DEADLINES, after=server.lease_time)
        stays.refresh(conn, server.uuid)
    note_outcome(conn, conf, stay, failed=False)


def fail(
    conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, stay: Row, why: str, *, for_good: bool = False
) -> None:
    """It goes to the next host, if it may have another."""
    note_outcome(conn, conf, stay, failed=True)
    failures = (server.failures or {}) | {stay.host_name: events.storable(why)}
    if for_good or server.request.get("host") or len(failures) >= conf.scheduler.max_attempts:
        holdings.withdraw(conn, server)
        tried = f" It has failed on {len(failures)} hosts." if len(failures) > 1 else ""
        servers.move(conn, server, Phase.ERROR, why + tried, failures=failures)
        return
    holdings.disown(conn, server, stay)
    nowhere = {"host_uuid": None, "host_name": None, "zone": server.request.get("zone"), "failures": failures}
    said = f"The build failed on {stay.host_name}, so it goes to another host. {why}"
    servers.move(
        conn, server, Phase.SCHEDULING, said, timeout=conf.instance_build_timeout, level="warning", **nowhere
    )
    tasks.wake(conn, servers.PLACING)


def note_outcome(conn: sa.Connection, conf: cfg.ConfigOpts, stay: Row, *, failed: bool) -> None:
    hosts.note_build(
        conn, stay.host_uuid, failed=failed, penalty_seconds=conf.filter_scheduler.build_failure_penalty_time
    )


def _leave_queue(conn: sa.Connection, server: Row) -> None:
    if server.phase == Phase.QUEUED:
        queueing.earmark(conn, server, ())
