"""Listing, enabling and disabling hosts."""

import sqlalchemy as sa

from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Output, Paged
from rackwright_common.http.routes import Routes
from scheduler import host_totals, hosts

READ = Rule("placement:hosts:read", SITE_READER, "See hosts and their capacity.")
UPDATE = Rule("placement:hosts:update", ADMIN, "Enable and disable hosts.")
routes = Routes(native=True)


class HostChange(Input):
    enabled: bool
    disabled_reason: Label | None = None


class HostResource(Output):
    capacity: int
    free: int


class Host(Output):
    uuid: str
    name: str
    availability_zone: str
    enabled: bool
    disabled_reason: str | None
    up: bool
    forced_down: bool
    converged: bool  # Its last highstate succeeded.
    agent_version: str | None
    seen_at: Instant
    joined_at: Instant
    resources: dict[str, HostResource]  # Its devices' too.
    consumers: int  # Servers and other workloads that hold something of it.


class HostList(Output):
    hosts: list[Host]
    next: str | None


@routes.get("/hosts", READ)
def list_hosts(call: Call, query: Paged) -> HostList:
    with call.db.snapshot() as conn:
        page = hosts.page(conn, call.window(query))
        return HostList(hosts=_views(conn, call, page.rows), next=call.next_url(page))


@routes.get("/hosts/<ident>", READ)
def show_host(call: Call, ident: str) -> Host:
    with call.db.snapshot() as conn:
        return _views(conn, call, [hosts.get(conn, ident)])[0]


@routes.patch("/hosts/<ident>", UPDATE)
def update_host(call: Call, ident: str, body: HostChange) -> Host:
    with call.db.write() as conn:
        return _views(conn, call, [hosts.set_enabled(conn, ident, body.enabled, body.disabled_reason)])[0]


def _views(conn: sa.Connection, call: Call, rows: list[Row]) -> list[Host]:
    totals = host_totals.of(conn, [row.uuid for row in rows], call.conf.default_availability_zone)
    return [
        Host(
            **{name: value for name, value in row._asdict().items() if name != "up"},
            up=hosts.is_up(row),
            availability_zone=",".join(totals[row.uuid].zones),
            consumers=totals[row.uuid].consumers,
            resources={
                name: HostResource(capacity=each.capacity, free=each.free)
                for name, each in totals[row.uuid].resources.items()
            },
        )
        for row in rows
    ]
