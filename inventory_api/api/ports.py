"""Ports."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from inventory_api import identity, nodes, ports
from inventory_api.api.field_choice import FieldQuery, ListQuery, left_out
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Link, Output, UuidText
from rackwright_common.http.routes import Reply, Routes
from rackwright_common.http.versions import Since

READ = Rule("baremetal:port:get", SITE_READER, "See ports.")
CREATE = Rule("baremetal:port:create", ADMIN, "Add a port to a node.")
DELETE = Rule("baremetal:port:delete", ADMIN, "Delete a port.")
routes = Routes()


def _mac(text: str) -> str:
    if address := identity.mac_address(text):
        return address
    raise ValueError("this is not a MAC address such as 52:54:00:12:34:56")


Mac = Annotated[str, AfterValidator(_mac)]


class NewPort(Input):
    address: Mac
    node_uuid: UuidText | None = None
    node_ident: Annotated[str | None, Since(1, 94)] = None
    pxe_enabled: Annotated[bool, Since(1, 19)] = True
    extra: dict[str, Any] = Field(default={})


class PortQuery(ListQuery):
    node: str | None = None
    node_uuid: UuidText | None = None
    address: Mac | None = None


class Port(Output):
    uuid: str
    address: str
    node_uuid: str
    pxe_enabled: Annotated[bool, Since(1, 19)]
    extra: dict[str, Any]
    created_at: Instant
    links: list[Link]


class PortList(Output):
    ports: list[Port]
    next: str | None = Field(default=None, exclude_if=lambda value: value is None)


@routes.get("/v1/ports", READ)
def list_ports(call: Call, query: PortQuery) -> Reply[PortList]:
    hidden = left_out(Port, query.fields, None if query.detail else {"uuid", "address"})
    equal_to = query.model_dump(include={"address"}, exclude_none=True)
    with call.db.read() as conn:
        if ident := query.node or query.node_uuid:
            equal_to["node_uuid"] = nodes.get(conn, ident).uuid
        page = ports.page(conn, call.window(query), equal_to)
    listing = PortList(ports=[_view(call, port) for port in page.rows], next=call.next_url(page))
    return Reply(listing, exclude={"ports": {"__all__": hidden}})


@routes.get("/v1/ports/detail", READ)
def list_ports_in_detail(call: Call, query: PortQuery) -> Reply[PortList]:
    return list_ports(call, query.model_copy(update={"detail": True}))


@routes.get("/v1/nodes/<ident>/ports", READ)
def list_ports_of_node(call: Call, ident: str, query: ListQuery) -> Reply[PortList]:
    return list_ports(call, PortQuery(**dict(query), node=ident))


@routes.post("/v1/ports", CREATE, status=201)
def create_port(call: Call, body: NewPort) -> Reply[Port]:
    if not (ident := body.node_uuid or body.node_ident):
        raise Invalid("node_uuid: this field is required.")
    with call.db.write() as conn:
        port = ports.create(
            conn, nodes.get(conn, ident, lock=True), body.address, body.pxe_enabled, body.extra
        )
    return Reply(_view(call, port), headers={"Location": call.url(f"/v1/ports/{port.uuid}")})


@routes.get("/v1/ports/<uuid>", READ)
def show_port(call: Call, uuid: str, query: FieldQuery) -> Reply[Port]:
    with call.db.read() as conn:
        return Reply(_view(call, ports.get(conn, uuid)), exclude=left_out(Port, query.fields))


@routes.delete("/v1/ports/<uuid>", DELETE, status=204)
def delete_port(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        ports.delete(conn, ports.get(conn, uuid))


def _view(call: Call, port: Row) -> Port:
    return Port(**port._mapping, links=call.links(f"/v1/ports/{port.uuid}"))
