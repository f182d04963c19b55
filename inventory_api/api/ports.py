"""Ports."""

from typing import Annotated, Any

from inventory_api import nodes, port_groups, ports
from inventory_api.api.wire import FieldQuery, Listing, ListQuery, Resource, Stored
from inventory_api.fields import Mac, PortDetails
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.json_patch import Patch, patched
from rackwright_common.http.models import UuidText
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.versions import Since
from scheduler.ledger import stamps

READ = Rule("baremetal:port:get", SITE_READER, "See ports and port groups.")
CREATE = Rule("baremetal:port:create", ADMIN, "Add a port or a port group to a node.")
UPDATE = Rule("baremetal:port:update", ADMIN, "Change a port or a port group.")
DELETE = Rule("baremetal:port:delete", ADMIN, "Delete a port or a port group.")
routes = Routes()


class PortSettings(PortDetails):
    address: Mac
    node_uuid: UuidText | None = None
    portgroup_uuid: Annotated[UuidText | None, Since(1, 24)] = None


class NewPort(PortSettings):
    uuid: UuidText | None = None
    node_ident: Annotated[str | None, Since(1, 94)] = None


class PortQuery(ListQuery):
    node: str | None = None
    node_uuid: UuidText | None = None
    address: Mac | None = None
    portgroup: Annotated[str | None, Since(1, 24)] = None
    shard: Annotated[str | None, Since(1, 82)] = None


class Port(PortSettings, Stored):
    uuid: str
    internal_info: Annotated[dict[str, Any], Since(1, 18)]


class PortList(Listing):
    ports: list[Port]


PORTS = Resource(
    Port, "ports", ("uuid", "address"), ports.RECORDS, lambda _, values, __: values.update(internal_info={})
)


@routes.get("/v1/ports", READ)
@routes.get("/v1/ports/detail", READ)
def list_ports(call: Call, query: PortQuery) -> Plain[PortList]:
    equal_to = query.model_dump(include={"address"}, exclude_none=True)
    with call.db.read() as conn:
        if ident := query.node or query.node_uuid:
            equal_to["node_uuid"] = nodes.get(conn, ident).uuid
        if query.portgroup:
            equal_to["portgroup_uuid"] = port_groups.RECORDS.get(conn, query.portgroup).uuid
        shards = query.shard.split(",") if query.shard else None
        return PORTS.many(call, ports.page(conn, PORTS.window(call, query), equal_to, shards), query)


@routes.get("/v1/nodes/<ident>/ports", READ)
@routes.get("/v1/nodes/<ident>/ports/detail", READ)
def list_ports_of_node(call: Call, ident: str, query: PortQuery) -> Plain[PortList]:
    return list_ports(call, query.model_copy(update={"node": ident}))


@routes.get("/v1/portgroups/<ident>/ports", READ, since=Since(1, 24), too_old=NotFound)
@routes.get("/v1/portgroups/<ident>/ports/detail", READ, since=Since(1, 24), too_old=NotFound)
def list_ports_of_group(call: Call, ident: str, query: PortQuery) -> Plain[PortList]:
    return list_ports(call, query.model_copy(update={"portgroup": ident}))


@routes.post("/v1/ports", CREATE, status=201)
def create_port(call: Call, body: NewPort) -> Plain[Port]:
    with call.db.write() as conn:
        node = nodes.lock_owners(conn, body.node_uuid or body.node_ident)
        return PORTS.created(call, ports.create(conn, node, body.model_dump(exclude={"node_ident"})))


@routes.get("/v1/ports/<ident>", READ)
def show_port(call: Call, ident: str, query: FieldQuery) -> Plain[Port]:
    with call.db.read() as conn:
        return PORTS.one(call, ports.RECORDS.get(conn, ident), query.fields)


@routes.patch("/v1/ports/<ident>", UPDATE)
def update_port(call: Call, ident: str, body: Patch) -> Plain[Port]:
    with call.db.write() as conn:
        stamps.lock(conn)
        port = ports.RECORDS.get(conn, ident)
        settings = patched(PortSettings, port._asdict(), body, call.version)
        nodes.lock_owners(conn, port.node_uuid, settings.node_uuid)
        return PORTS.one(call, ports.edit(conn, port, settings.model_dump()))


@routes.delete("/v1/ports/<ident>", DELETE, status=204)
def delete_port(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        port = ports.RECORDS.get(conn, ident)
        ports.delete(conn, nodes.lock_owners(conn, port.node_uuid), port)
