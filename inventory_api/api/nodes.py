"""Enrolling, reading, changing and deleting nodes."""

from typing import Annotated

from inventory_api import conductors, drivers, enrolment, node_search, node_secrets, nodes
from inventory_api.api.node_models import NODES, NewNode, Node, NodeChanges, NodeList, NodeQuery
from inventory_api.api.wire import FieldQuery, link
from inventory_api.states import Provision
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.json_patch import Patch, patched
from rackwright_common.http.models import Input, Link, Output
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.versions import Since

READ = Rule("baremetal:node:get", SITE_READER, "See nodes, their states, history and inventories.")
CREATE = Rule("baremetal:node:create", ADMIN, "Enrol a node.")
UPDATE = Rule("baremetal:node:update", ADMIN, "Change a node.")
DELETE = Rule("baremetal:node:delete", ADMIN, "Delete a node.")
routes = Routes()


class UpdateQuery(Input):
    reset_interfaces: Annotated[bool, Since(1, 45)] = False


class Children(Output):
    children: list[str]
    links: list[Link]


class Shard(Output):
    name: str
    count: int


class ShardList(Output):
    shards: list[Shard]


@routes.get("/v1/nodes", READ)
@routes.get("/v1/nodes/detail", READ)
def list_nodes(call: Call, query: NodeQuery) -> Plain[NodeList]:
    filters = query.filters("conductor")
    if query.shard is not None and query.sharded is not None:
        raise Invalid("shard: this cannot be combined with sharded.")
    with call.db.read() as conn:
        if query.conductor is not None:
            conductors.get(conn, query.conductor)  # Each serves every node.
        if query.parent_node:
            filters |= {"parent_node": nodes.get(conn, query.parent_node).uuid, "include_children": True}
        return NODES.many(call, node_search.page(conn, NODES.window(call, query), filters), query)


@routes.post("/v1/nodes", CREATE, status=201)
def create_node(call: Call, body: NewNode) -> Plain[Node]:
    fields = body.columns() | node_secrets.seal(call.runtime.vault, body.driver_info, {})
    fields |= node_secrets.seal_instance_info(call.runtime.vault, body.instance_info, None)
    if call.version < (1, 11):  # The state `enroll` came with 1.11.
        fields["provision_state"] = Provision.AVAILABLE
    with call.db.write() as conn:
        return NODES.created(call, enrolment.create(conn, fields, f"Enrolled with the driver {body.driver}."))


@routes.get("/v1/nodes/<ident>", READ)
def show_node(call: Call, ident: str, query: FieldQuery) -> Plain[Node]:
    with call.db.read() as conn:
        return NODES.one(call, nodes.get(conn, ident), query.fields)


@routes.patch("/v1/nodes/<ident>", UPDATE)
def update_node(call: Call, ident: str, query: UpdateQuery, body: Patch) -> Plain[Node]:
    touched = {operation.field for operation in body}
    if query.reset_interfaces and "driver" not in touched:
        raise Invalid("reset_interfaces: this needs a change of the driver.")
    if "traits" in touched:
        raise Invalid(f"/traits: set these at /v1/nodes/{ident[:255]}/traits.")
    with call.db.write() as conn:
        node = nodes.get_to_change(conn, ident)
        current = node._asdict() | dict.fromkeys(drivers.CHOSEN if query.reset_interfaces else ())
        settings = patched(NodeChanges, current, body, call.version)
        sealed = node_secrets.seal(call.runtime.vault, settings.driver_info, node.sealed_secrets)
        sealed |= node_secrets.seal_instance_info(call.runtime.vault, settings.instance_info, node)
        named = [operation.path.removeprefix("/driver_info/") for operation in body]
        return NODES.one(call, enrolment.edit(conn, node, settings.columns() | sealed, confirmed=named))


@routes.delete("/v1/nodes/<ident>", DELETE, status=204)
def delete_node(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        enrolment.delete(conn, nodes.get_to_change(conn, ident))


@routes.get("/v1/nodes/<ident>/children", READ, since=Since(1, 83), too_old=NotFound)
def list_children(call: Call, ident: str) -> Plain[Children]:
    with call.db.read() as conn:
        parent = nodes.get(conn, ident).uuid
        children = [child.uuid for child in nodes.RECORDS.all(conn, parent_node=parent)]
    return Plain({"children": children, "links": link(f"{call.url('/v1/nodes')}?parent_node={parent}")})


@routes.get("/v1/shards", READ, since=Since(1, 82), too_old=NotFound)
def list_shards(call: Call) -> ShardList:
    with call.db.read() as conn:
        sizes = node_search.shard_sizes(conn)
    return ShardList(shards=[Shard(name=str(name), count=count) for name, count in sizes.items()])
