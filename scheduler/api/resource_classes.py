"""Resource classes."""

from typing import Annotated

from pydantic import Field

from rackwright_common.auth.rules import SITE_READER, SITE_WRITER, Rule
from rackwright_common.errors import Conflict
from rackwright_common.http.call import Call
from rackwright_common.http.models import Link, Output
from rackwright_common.http.routes import Empty, Routes, Shape
from rackwright_common.http.versions import Since
from scheduler.api import dialect
from scheduler.api.schemas import Schema
from scheduler.ledger.names import CLASSES

READ = Rule("placement:resource_classes:read", SITE_READER, "See which resource classes exist.")
MANAGE = Rule("placement:resource_classes:manage", SITE_WRITER, "Create, rename and delete custom classes.")
routes = Routes(since=Since(1, 2))


class NewClass(Schema):
    name: Annotated[str, Field(pattern=r"^CUSTOM_[A-Z0-9_]+$", max_length=255)]


class ResourceClass(Output):
    name: str
    links: list[Link]


class ClassList(Output):
    resource_classes: list[ResourceClass]


_NEW_CLASS = Shape(NewClass)


@routes.get("/resource_classes", READ)
def list_classes(call: Call) -> ClassList:
    with call.db.read() as conn:
        return ClassList(resource_classes=[_view(call, name) for name in CLASSES.listing(conn)])


@routes.post("/resource_classes", MANAGE, status=201)
def create_class(call: Call, body: NewClass) -> Empty:
    with call.db.write() as conn:
        if not CLASSES.add_missing(conn, [body.name]):
            raise Conflict(f"Conflicting resource class already exists: {body.name}.")
    return Empty({"Location": call.url(f"/resource_classes/{body.name}")})


@routes.get("/resource_classes/<name>", READ)
def show_class(call: Call, name: str) -> ResourceClass:
    with call.db.read() as conn:
        CLASSES.require_one(conn, name)
    return _view(call, name)


@routes.put("/resource_classes/<name>", MANAGE)
def put_class(call: Call, name: str, body: bytes) -> ResourceClass | Empty:
    """Before 1.7 this renames a class. From then on it makes one, and has no body."""
    if call.version < (1, 7):
        new = dialect.read_body(call, _NEW_CLASS, body).name
        with call.db.write() as conn:
            CLASSES.rename(conn, name, new)
        return _view(call, new)
    dialect.validated(_NEW_CLASS, {"name": name}, call.version)
    with call.db.write() as conn:
        is_new = CLASSES.add_missing(conn, [name])
    return Empty({"Location": call.url(f"/resource_classes/{name}")}, 201 if is_new else 204)


@routes.delete("/resource_classes/<name>", MANAGE, status=204)
def delete_class(call: Call, name: str) -> None:
    with call.db.write() as conn:
        CLASSES.delete(conn, name)


def _view(call: Call, name: str) -> ResourceClass:
    return ResourceClass(name=name, links=[Link(href=f"{call.prefix}/resource_classes/{name}")])
