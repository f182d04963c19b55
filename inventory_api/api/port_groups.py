"""Port groups."""

from typing import Annotated

from inventory_api import nodes, port_groups
from inventory_api.api.ports import CREATE, DELETE, READ, UPDATE
from inventory_api.api.wire import FieldQuery, Listing, ListQuery, Resource, Stored, link
from inventory_api.fields import Mac, Name, Object
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.json_patch import Patch, patched
from rackwright_common.http.models import Input, Link, SpecValue, UuidText
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.versions import Since
from scheduler.ledger import stamps

routes = Routes(since=Since(1, 23), too_old=NotFound)


class GroupSettings(Input):
    node_uuid: UuidText
    name: Name | None = None
    address: Mac | None = None
    standalone_ports_supported: bool = True
    mode: Annotated[SpecValue, Since(1, 26)] = "active-backup"
    properties: Annotated[Object, Since(1, 26)]
    extra: Object


class NewGroup(GroupSettings):
    uuid: UuidText | None = None


class GroupQuery(ListQuery):
    node: str | None = None
    address: Mac | None = None


class PortGroup(GroupSettings, Stored):
    uuid: str
    internal_info: dict[str, str]
    ports: Annotated[list[Link], Since(1, 24)]


class PortGroupList(Listing):
    portgroups: list[PortGroup]


GROUPS = Resource(
    PortGroup,
    "portgroups",
    ("uuid", "address", "name"),
    port_groups.RECORDS,
    lambda _, values, url: values.update(internal_info={}, ports=link(f"{url}/ports")),
)


@routes.get("/v1/portgroups", READ)
@routes.get("/v1/portgroups/detail", READ)
def list_port_groups(call: Call, query: GroupQuery) -> Plain[PortGroupList]:
    equal_to = query.filters("node")
    with call.db.read() as conn:
        if query.node:
            equal_to["node_uuid"] = nodes.get(conn, query.node).uuid
        return GROUPS.many(call, port_groups.RECORDS.page(conn, GROUPS.window(call, query), equal_to), query)


@routes.get("/v1/nodes/<ident>/portgroups", READ, since=Since(1, 24))
@routes.get("/v1/nodes/<ident>/portgroups/detail", READ, since=Since(1, 24))
def list_port_groups_of_node(call: Call, ident: str, query: GroupQuery) -> Plain[PortGroupList]:
    return list_port_groups(call, query.model_copy(update={"node": ident}))


@routes.post("/v1/portgroups", CREATE, status=201)
def create_port_group(call: Call, body: NewGroup) -> Plain[PortGroup]:
    with call.db.write() as conn:
        nodes.lock_owners(conn, body.node_uuid)
        return GROUPS.created(call, port_groups.RECORDS.insert(conn, body.model_dump()))


@routes.get("/v1/portgroups/<ident>", READ)
def show_port_group(call: Call, ident: str, query: FieldQuery) -> Plain[PortGroup]:
    with call.db.read() as conn:
        return GROUPS.one(call, port_groups.RECORDS.get(conn, ident), query.fields)


@routes.patch("/v1/portgroups/<ident>", UPDATE)
def update_port_group(call: Call, ident: str, body: Patch) -> Plain[PortGroup]:
    with call.db.write() as conn:
        stamps.lock(conn)
        group = port_groups.RECORDS.get(conn, ident)
        settings = patched(GroupSettings, group._asdict(), body, call.version)
        nodes.lock_owners(conn, group.node_uuid, settings.node_uuid)
        return GROUPS.one(call, port_groups.edit(conn, group, settings.model_dump()))


@routes.delete("/v1/portgroups/<ident>", DELETE, status=204)
def delete_port_group(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        group = port_groups.RECORDS.get(conn, ident)
        nodes.lock_owners(conn, group.node_uuid)
        port_groups.delete(conn, group)
