"""Listing, enabling and disabling hosts."""

from collections import defaultdict

import sqlalchemy as sa

from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Output, Paged
from rackwright_common.http.routes import Routes
from scheduler import host_records, hosts

READ = Rule("placement:hosts:read", SITE_READER, "See hosts and their capacity.")
UPDATE = Rule("placement:hosts:update", ADMIN, "Enable and disable hosts.")
routes = Routes()


class HostChange(Input):
    enabled: bool
    disabled_reason: Label | None = None


class HostResource(Output):
    capacity: int = 0
    free: int = 0


class Host(Output):
    uuid: str
    name: str
    availability_zone: str
    enabled: bool
    disabled_reason: str | None
    up: bool
    seen_at: Instant
    joined_at: Instant
    resources: dict[str, HostResource]  # Its devices' too.


class HostList(Output):
    hosts: list[Host]
    next: str | None


@routes.get("/hosts", READ)
def list_hosts(call: Call, query: Paged) -> HostList:
    with call.db.read() as conn:
        page = hosts.page(conn, call.window(query))
        return HostList(hosts=_views(conn, call, page.rows), next=call.next_url(page))


@routes.get("/hosts/<ident>", READ)
def show_host(call: Call, ident: str) -> Host:
    with call.db.read() as conn:
        return _views(conn, call, [hosts.get(conn, ident)])[0]


@routes.patch("/hosts/<ident>", UPDATE)
def update_host(call: Call, ident: str, body: HostChange) -> Host:
    with call.db.write() as conn:
        return _views(conn, call, [hosts.set_enabled(conn, ident, body.enabled, body.disabled_reason)])[0]


def _views(conn: sa.Connection, call: Call, rows: list[Row]) -> list[Host]:
    records = host_records.load(conn, [row.uuid for row in rows], call.conf.default_availability_zone)
    return [
        Host(**row._mapping, availability_zone=records[row.uuid].zone, resources=_totals(records[row.uuid]))
        for row in rows
    ]


def _totals(record: host_records.HostRecord) -> dict[str, HostResource]:
    totals: dict[str, HostResource] = defaultdict(HostResource)
    of_devices = ((device.kind.resource_class, device.inventory) for device in record.devices)
    for name, inventory in (*record.inventories.items(), *of_devices):
        totals[name].capacity += inventory.capacity
        totals[name].free += inventory.free
    return totals
