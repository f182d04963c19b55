"""Chassis."""

from inventory_api import chassis
from inventory_api.api import nodes
from inventory_api.api.node_models import NodeList, NodeQuery
from inventory_api.api.wire import FieldQuery, Listing, ListQuery, Resource, Stored, link
from inventory_api.fields import Object
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.json_patch import Patch, patched
from rackwright_common.http.models import Input, Link, ShortText, UuidText
from rackwright_common.http.routes import Plain, Routes
from scheduler.ledger import stamps

READ = Rule("baremetal:chassis:get", SITE_READER, "See chassis.")
WRITE = Rule("baremetal:chassis:update", ADMIN, "Create, change and delete chassis.")
routes = Routes()


class ChassisSettings(Input):
    description: ShortText | None = None
    extra: Object


class NewChassis(ChassisSettings):
    uuid: UuidText | None = None


class Chassis(ChassisSettings, Stored):
    uuid: str
    nodes: list[Link]


class ChassisList(Listing):
    chassis: list[Chassis]


CHASSIS = Resource(
    Chassis,
    "chassis",
    ("uuid", "description"),
    chassis.RECORDS,
    lambda _, values, url: values.update(nodes=link(f"{url}/nodes")),
)


@routes.get("/v1/chassis", READ)
@routes.get("/v1/chassis/detail", READ)
def list_chassis(call: Call, query: ListQuery) -> Plain[ChassisList]:
    with call.db.read() as conn:
        return CHASSIS.many(call, chassis.RECORDS.page(conn, CHASSIS.window(call, query), {}), query)


@routes.post("/v1/chassis", WRITE, status=201)
def create_chassis(call: Call, body: NewChassis) -> Plain[Chassis]:
    with call.db.write() as conn:
        return CHASSIS.created(call, chassis.RECORDS.insert(conn, body.model_dump()))


@routes.get("/v1/chassis/<uuid>", READ)
def show_chassis(call: Call, uuid: str, query: FieldQuery) -> Plain[Chassis]:
    with call.db.read() as conn:
        return CHASSIS.one(call, chassis.RECORDS.get(conn, uuid), query.fields)


@routes.get("/v1/chassis/<uuid>/nodes", nodes.READ)
@routes.get("/v1/chassis/<uuid>/nodes/detail", nodes.READ)
def list_nodes_of_chassis(call: Call, uuid: str, query: NodeQuery) -> Plain[NodeList]:
    with call.db.read() as conn:
        known = chassis.RECORDS.get(conn, uuid).uuid
    return nodes.list_nodes(call, query.model_copy(update={"chassis_uuid": known}))


@routes.patch("/v1/chassis/<uuid>", WRITE)
def update_chassis(call: Call, uuid: str, body: Patch) -> Plain[Chassis]:
    with call.db.write() as conn:
        stamps.lock(conn)
        row = chassis.RECORDS.get(conn, uuid)
        settings = patched(ChassisSettings, row._asdict(), body, call.version)
        return CHASSIS.one(call, chassis.RECORDS.update(conn, row, settings.model_dump()))


@routes.delete("/v1/chassis/<uuid>", WRITE, status=204)
def delete_chassis(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        chassis.delete(conn, chassis.RECORDS.get(conn, uuid))
