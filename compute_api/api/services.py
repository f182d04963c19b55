"""Services. Each host's agent is a service."""

from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

import sqlalchemy as sa

from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.errors import Conflict, Invalid, NotFound, did_you_mean
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Output, ShortText
from rackwright_common.http.routes import Reply, Routes
from rackwright_common.http.versions import Since
from scheduler import control_services, hosts, memberships

READ = Rule(
    "compute:services:list", SITE_READER, "See services, hypervisors and hosts, and the hosts in each zone."
)
MANAGE = Rule("compute:services:update", ADMIN, "Enable, disable, force down and delete services.")
routes = Routes()
# Scripts and the openstack client know services by Nova's names.
AGENT = "nova-compute"
_BINARIES = {"scheduler": "nova-scheduler", "compute": "nova-conductor"}
_CONTROL_IDS = 1_000_000_000  # Before 2.53, services are numbered. This keeps the two kinds apart.


class Entry(NamedTuple):
    number: int
    uuid: str
    host: str
    binary: str
    zones: list[str]
    up: bool
    seen_at: datetime
    enabled: bool = True
    disabled_reason: str | None = None
    forced_down: bool = False


class ServiceQuery(Input):
    host: ShortText | None = None
    binary: ShortText | None = None


class ServiceChange(Input):
    status: Literal["enabled", "disabled"] | None = None
    disabled_reason: Label | None = None
    forced_down: Annotated[bool | None, Since(2, 11)] = None
    host: Label | None = None  # These two name the service before 2.53.
    binary: Label | None = None


class Service(Output):
    id: int | str
    binary: str
    host: str
    zone: str
    status: str
    state: str
    updated_at: Instant
    disabled_reason: str | None
    forced_down: Annotated[bool, Since(2, 11)]


class OneService(Output):
    service: Service


class ServiceList(Output):
    services: list[Service]


@routes.get("/v2.1/os-services", READ)
def list_services(call: Call, query: ServiceQuery) -> ServiceList:
    with call.db.read() as conn:
        found = entries(conn, call, query.host)
    return ServiceList(services=[_view(call, each) for each in found if query.binary in (None, each.binary)])


@routes.put("/v2.1/os-services/<ident>", MANAGE)
def update_service(call: Call, ident: str, body: ServiceChange) -> Reply[OneService]:
    """Before 2.53, `ident` is a verb."""
    with call.db.write() as conn:
        service = _by_id(conn, call, ident) if call.version >= (2, 53) else _named(conn, call, ident, body)
        if service.binary != AGENT:
            raise Invalid(f"{service.binary} cannot be disabled or forced down. Only {AGENT} can.")
        if body.status is None and body.forced_down is None:
            raise Invalid("body: give status, forced_down or both.")
        if body.disabled_reason and body.status != "disabled":
            raise Invalid("disabled_reason: this goes with the status disabled.")
        if body.status:
            hosts.set_enabled(conn, service.uuid, body.status == "enabled", body.disabled_reason)
        if body.forced_down is not None:
            hosts.set_forced_down(conn, service.uuid, body.forced_down)
        [changed] = (each for each in entries(conn, call, service.host) if each.binary == AGENT)
    return Reply(OneService(service=_view(call, changed)))


@routes.delete("/v2.1/os-services/<ident>", MANAGE, status=204)
def delete_service(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        if (service := _by_id(conn, call, ident)).binary == AGENT:
            raise Conflict(
                f"A host cannot be deleted here. Retire it with 'rackwright host retire {service.host}'."
            )
        control_services.forget(conn, service.uuid)


def entries(conn: sa.Connection, call: Call, host: str | None = None) -> list[Entry]:
    conf, zones = call.conf, memberships.zones(conn)
    control = [
        Entry(
            _CONTROL_IDS + row.id,
            row.uuid,
            row.host,
            _BINARIES[row.program],
            [conf.internal_service_availability_zone],
            bool(row.up),
            row.seen_at,
        )
        for row in control_services.listing(conn, conf.service_down_time)
        if host in (None, row.host)
    ]
    return control + [
        Entry(
            row.id,
            row.uuid,
            row.name,
            AGENT,
            sorted(zones.get(row.uuid, [conf.default_availability_zone])),
            hosts.is_up(row),
            row.seen_at,
            row.enabled,
            row.disabled_reason,
            row.forced_down,
        )
        for row in hosts.with_heartbeats(conn, host)
    ]


def identifier(call: Call, number: int, uuid: str) -> int | str:
    return uuid if call.version >= (2, 53) else number


def _by_id(conn: sa.Connection, call: Call, ident: str) -> Entry:
    host = hosts.find(conn, ident)
    for each in entries(conn, call, host.name if host else None):
        if ident == str(identifier(call, each.number, each.uuid)):
            return each
    raise NotFound(f"Service {ident[:80]} could not be found.")


def _named(conn: sa.Connection, call: Call, verb: str, body: ServiceChange) -> Entry:
    statuses: dict[str, Any] = {
        "enable": "enabled",
        "disable": "disabled",
        "disable-log-reason": "disabled",
        "force-down": None,
    }
    if verb not in statuses:
        raise NotFound(f"Before version 2.53, the last part of the path is one of {', '.join(statuses)}.")
    if not (body.host and body.binary):
        raise Invalid("body: before version 2.53, host and binary are required.")
    body.status, found = statuses[verb], {each.binary: each for each in entries(conn, call, body.host)}
    if body.binary not in found:
        raise NotFound(
            f"The host {body.host} has no service {body.binary}.{did_you_mean(body.binary, found)}"
        )
    return found[body.binary]


def _view(call: Call, entry: Entry) -> Service:
    return Service(
        **entry._asdict(),
        id=identifier(call, entry.number, entry.uuid),
        zone=",".join(entry.zones),
        status="enabled" if entry.enabled else "disabled",
        state="up" if entry.up else "down",
        updated_at=entry.seen_at,
    )
