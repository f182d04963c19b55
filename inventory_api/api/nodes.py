"""Enrolling, reading, changing and deleting nodes."""

from typing import Annotated, Any

import jsonpatch
from pydantic import Field, TypeAdapter

from inventory_api import driver_secrets, nodes
from inventory_api.api.field_choice import FieldQuery, left_out
from inventory_api.api.node_models import (
    SUMMARY,
    NewNode,
    Node,
    NodeList,
    NodeQuery,
    NodeSettings,
    PatchOperation,
    view,
)
from inventory_api.states import Provision
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotAcceptable, did_you_mean
from rackwright_common.http import json_input
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Reply, Routes
from rackwright_common.http.versions import Since, first_versions

READ = Rule("baremetal:node:get", SITE_READER, "See nodes, their states and their inventories.")
CREATE = Rule("baremetal:node:create", ADMIN, "Enrol a node.")
UPDATE = Rule("baremetal:node:update", ADMIN, "Change a node.")
DELETE = Rule("baremetal:node:delete", ADMIN, "Delete a node.")
routes = Routes()


@routes.get("/v1/nodes", READ)
def list_nodes(call: Call, query: NodeQuery) -> Reply[NodeList]:
    hidden = left_out(Node, query.fields, None if query.detail else SUMMARY)
    equal_to = query.model_dump(include={"provision_state", "driver", "resource_class"}, exclude_none=True)
    with call.db.read() as conn:
        page = nodes.page(conn, call.window(query), equal_to)
    listing = NodeList(nodes=[view(call, node) for node in page.rows], next=call.next_url(page))
    return Reply(listing, exclude={"nodes": {"__all__": hidden}})


@routes.get("/v1/nodes/detail", READ)
def list_nodes_in_detail(call: Call, query: NodeQuery) -> Reply[NodeList]:
    return list_nodes(call, query.model_copy(update={"detail": True}))


@routes.post("/v1/nodes", CREATE, status=201)
def create_node(call: Call, body: NewNode) -> Reply[Node]:
    fields = body.model_dump() | driver_secrets.seal(call.runtime.vault, body.driver_info, {})
    if call.version < (1, 11):  # The state `enroll` came with 1.11.
        fields["provision_state"] = Provision.AVAILABLE
    with call.db.write() as conn:
        node = nodes.create(conn, fields, f"Enrolled with the driver {body.driver}.")
    return Reply(view(call, node), headers={"Location": call.url(f"/v1/nodes/{node.uuid}")})


@routes.get("/v1/nodes/<ident>", READ)
def show_node(call: Call, ident: str, query: FieldQuery) -> Reply[Node]:
    with call.db.read() as conn:
        return Reply(view(call, nodes.get(conn, ident)), exclude=left_out(Node, query.fields))


@routes.patch("/v1/nodes/<ident>", UPDATE)
def update_node(call: Call, ident: str, body: Annotated[list[PatchOperation], Field(max_length=500)]) -> Node:
    with call.db.write() as conn:
        node = nodes.get(conn, ident, lock=True)
        settings = _patched(call, node, body)
        sealed = driver_secrets.seal(call.runtime.vault, settings.driver_info, node.sealed_secrets)
        return view(call, nodes.edit(conn, node, settings.model_dump() | sealed))


@routes.delete("/v1/nodes/<ident>", DELETE, status=204)
def delete_node(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        nodes.delete(conn, nodes.get(conn, ident, lock=True))


@routes.get("/v1/nodes/<ident>/inventory", READ, since=Since(1, 81))
def show_inventory(call: Call, ident: str) -> dict[str, Any]:
    with call.db.read() as conn:
        return nodes.inventory(conn, nodes.get(conn, ident))


def _patched(call: Call, node: Row, operations: list[PatchOperation]) -> NodeSettings:
    editable = NodeSettings.model_fields
    document = jsonpatch.apply_patch({name: node._mapping[name] for name in editable}, [])  # A deep copy.
    for operation in operations:
        name = operation.path.split("/")[1]
        if name not in editable:
            raise Invalid(f"{operation.path[:80]}: this cannot be changed." + did_you_mean(name, editable))
        if (first := first_versions(NodeSettings).get(name, call.version)) > call.version:
            raise NotAcceptable(f"{name}: this needs version {first}; the request has {call.version}.")
        try:
            jsonpatch.apply_patch(document, [operation.model_dump(exclude_unset=True)], in_place=True)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, ValueError):
            problem = (
                "there is nothing at this path"
                if operation.op == "remove"
                else "the path or value is missing"
            )
            raise Invalid(f"{operation.path[:80]}: cannot {operation.op}, because {problem}.") from None
    json_input.check_storable(document)
    return json_input.validate(TypeAdapter(NodeSettings), document)
