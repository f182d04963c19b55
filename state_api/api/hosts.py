"""Hosts as the state service sees them: convergence, drift, and grains that await approval."""

from typing import Any

from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Output, Paged, ShortText
from rackwright_common.http.routes import Routes
from scheduler import hosts
from state_api import facts, newcomers, standing

READ = Rule("state:hosts:get", SITE_READER, "See hosts' grains, last highstate and drift.")
APPROVE = Rule(
    "state:hosts:approve", ADMIN, "Approve a host's changed grains, which can give it other pillar."
)
routes = Routes()


class DriftedState(Output):
    id: str
    function: str
    sls: str
    fails: bool


class HostStanding(Output):
    name: str
    up: bool
    enabled: bool
    disabled_reason: str | None
    gated: bool  # It gets work only while it is converged.
    converged: bool
    highstate_job: str | None = None
    highstate_status: str | None = None
    highstate_at: Instant | None = None
    drift: list[DriftedState] | None = None  # None if no test has run since it last converged.
    drift_error: str | None = None
    drift_job: str | None = None
    drift_at: Instant | None = None
    unapproved: list[str]  # The grains that have changed.


class StandingList(Output):
    hosts: list[HostStanding]
    next: str | None


class Change(Output):
    grain: str
    approved: Any
    current: Any


class HostGrains(Output):
    name: str
    pinned: bool
    grains: dict[str, Any]  # As targets and its pillar see them.
    changes: list[Change]
    digest: str  # To approve the changes with.


class Approval(Input):
    digest: ShortText


@routes.get("/v1/hosts", READ)
def list_hosts(call: Call, query: Paged) -> StandingList:
    with call.db.snapshot() as conn:
        page = hosts.page(conn, call.window(query))
        uuids = [host.uuid for host in page.rows]
        fleet, gated = facts.Fleet(conn, call.conf), newcomers.gated(conn)
        histories, grains = standing.histories(conn, uuids), standing.with_grains(conn, uuids)
    listed = [
        HostStanding(
            **host._asdict() | (histories[host.uuid]._asdict() if host.uuid in histories else {}),
            gated=host.uuid in gated,
            unapproved=[each.grain for each in _changes(fleet.of(host), grains.get(host.uuid))],
        )
        for host in page.rows
    ]
    return StandingList(hosts=listed, next=call.next_url(page))


@routes.get("/v1/hosts/<ident>/grains", READ)
def show_grains(call: Call, ident: str) -> HostGrains:
    with call.db.snapshot() as conn:
        host = hosts.get(conn, ident)
        known = facts.of_host(conn, call.conf, host)
        row = standing.with_grains(conn, [host.uuid]).get(host.uuid)
    return HostGrains(
        name=host.name,
        pinned=row is not None,
        grains=known.as_grains(host.name, row.approved if row else None),
        changes=_changes(known, row),
        digest=standing.digest(known.claims(row.grains if row else None)),
    )


@routes.post("/v1/hosts/<ident>/grains/approval", APPROVE, status=204)
def approve_grains(call: Call, ident: str, body: Approval) -> None:
    with call.db.write() as conn:
        standing.approve(conn, call.conf, ident, body.digest)


def _changes(known: facts.Facts, row: Row | None) -> list[Change]:
    found = facts.differences(row.approved, known.claims(row.grains)) if row else ()
    return [Change(grain=grain, approved=approved, current=current) for grain, approved, current in found]
