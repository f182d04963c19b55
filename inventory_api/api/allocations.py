"""Allocations of whole nodes."""

from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BeforeValidator, Field

from inventory_api import allocations, nodes
from inventory_api.api.wire import FieldQuery, Listing, ListQuery, Resource, Stored
from inventory_api.fields import Name, Object
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import MethodNotAllowed, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.json_patch import Patch, patched
from rackwright_common.http.models import Input, ShortText, UuidText
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.versions import Since
from scheduler.ledger import stamps
from scheduler.vocabulary import Trait

READ = Rule("baremetal:allocation:get", SITE_READER, "See allocations of nodes.")
WRITE = Rule("baremetal:allocation:create", ADMIN, "Reserve a node, and release it.")
routes = Routes(since=Since(1, 52), too_old=NotFound)

_OR_EMPTY = BeforeValidator(lambda value: [] if value is None else value)


class AllocationSettings(Input):
    name: Name | None = None
    extra: Object


class AllocationTerms(AllocationSettings):
    uuid: UuidText | None = None
    resource_class: Annotated[str, Field(max_length=80)] | None = None
    traits: Annotated[list[Trait], _OR_EMPTY] = Field(default=[], max_length=nodes.MOST_TRAITS)
    candidate_nodes: Annotated[list[ShortText], _OR_EMPTY] = Field(default=[], max_length=1000)
    owner: Annotated[ShortText | None, Since(1, 60)] = None


class NewAllocation(AllocationTerms):
    node: Annotated[ShortText | None, Since(1, 58)] = None


class AllocationQuery(ListQuery):
    node: str | None = None
    resource_class: str | None = None
    state: Literal["allocating", "active", "error"] | None = None
    owner: Annotated[str | None, Since(1, 60)] = None


class Allocation(AllocationTerms, Stored):
    node_uuid: str | None
    state: str
    last_error: str | None


class AllocationList(Listing):
    allocations: list[Allocation]


ALLOCATIONS = Resource(Allocation, "allocations", (), allocations.RECORDS)


@routes.get("/v1/allocations", READ)
def list_allocations(call: Call, query: AllocationQuery) -> Plain[AllocationList]:
    equal_to = query.filters("node")
    with call.db.read() as conn:
        if query.node:
            equal_to["node_uuid"] = nodes.RECORDS.named_in(conn, query.node, "node").uuid
        return ALLOCATIONS.many(
            call, allocations.RECORDS.page(conn, ALLOCATIONS.window(call, query), equal_to), query
        )


@routes.post("/v1/allocations", WRITE, status=201, too_old=MethodNotAllowed)
def create_allocation(call: Call, body: NewAllocation) -> Plain[Allocation]:
    with call.db.write() as conn:
        return ALLOCATIONS.created(
            call, allocations.create(conn, body.model_dump(exclude={"node"}), body.node)
        )


@routes.get("/v1/allocations/<ident>", READ)
def show_allocation(call: Call, ident: str, query: FieldQuery) -> Plain[Allocation]:
    with call.db.read() as conn:
        return ALLOCATIONS.one(call, allocations.RECORDS.get(conn, ident), query.fields)


@routes.patch("/v1/allocations/<ident>", WRITE, since=Since(1, 57), too_old=MethodNotAllowed)
def update_allocation(call: Call, ident: str, body: Patch) -> Plain[Allocation]:
    with call.db.write() as conn:
        stamps.lock(conn)
        row = allocations.RECORDS.get(conn, ident)
        settings = patched(AllocationSettings, row._asdict(), body, call.version)
        return ALLOCATIONS.one(call, allocations.RECORDS.update(conn, row, settings.model_dump()))


@routes.delete("/v1/allocations/<ident>", WRITE, status=204, too_old=MethodNotAllowed)
def delete_allocation(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        stamps.lock(conn)
        allocations.delete(conn, allocations.RECORDS.get(conn, ident))


@routes.get("/v1/nodes/<ident>/allocation", READ)
def show_allocation_of_node(call: Call, ident: str, query: FieldQuery) -> Plain[Allocation]:
    with call.db.read() as conn:
        return ALLOCATIONS.one(call, _of_node(conn, ident), query.fields)


@routes.delete("/v1/nodes/<ident>/allocation", WRITE, status=204)
def delete_allocation_of_node(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        stamps.lock(conn)
        allocations.delete(conn, _of_node(conn, ident))


def _of_node(conn: sa.Connection, ident: str) -> Row:
    if not (allocation_uuid := nodes.get(conn, ident).allocation_uuid):
        raise NotFound(f"Node {ident} has no allocation.")
    return allocations.RECORDS.get(conn, allocation_uuid)
