"""Deployables' attributes."""

from pydantic import model_validator

from accel_agent import attributes
from accel_agent.api.devices import SEE_DEVICES
from accel_agent.api.listing import Listing, window
from rackwright_common.auth.rules import ADMIN, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Amount, Input, Instant, Label, Link, Output, Paged, SpecValue
from rackwright_common.http.routes import Routes

READ = Rule("accelerator:attribute:get", SEE_DEVICES, "See attributes.")
CHANGE = Rule("accelerator:attribute:create", ADMIN, "Create and delete attributes.")
routes = Routes()


class NewAttribute(Input):
    deployable_id: SpecValue  # Or its uuid, since no reply shows a deployable's id.
    key: Label
    value: SpecValue

    @model_validator(mode="before")
    @classmethod
    def _unwrapped(cls, body: object) -> object:
        """openstacksdk wraps it, although Cyborg's API does not."""
        return body["attribute"] if isinstance(body, dict) and body.keys() == {"attribute"} else body


class AttributeQuery(Paged):
    deployable_id: Amount | None = None
    key: Label | None = None


class Attribute(Output):
    uuid: str
    deployable_id: int
    key: str
    value: str
    created_at: Instant
    updated_at: Instant | None
    links: list[Link]


class AttributeList(Listing):
    attributes: list[Attribute]


@routes.get("/v2/attributes", READ)
def list_attributes(call: Call, query: AttributeQuery) -> AttributeList:
    with call.db.read() as conn:
        page = attributes.page(conn, window(call, query), deployable_id=query.deployable_id, name=query.key)
    return AttributeList(attributes=[_view(call, row) for row in page.rows], next=call.next_url(page))


@routes.post("/v2/attributes", CHANGE, status=201)
def create_attribute(call: Call, body: NewAttribute) -> Attribute:
    with call.db.write() as conn:
        return _view(call, attributes.create(conn, body.deployable_id, body.key, body.value))


@routes.get("/v2/attributes/<uuid>", READ)
def show_attribute(call: Call, uuid: str) -> Attribute:
    with call.db.read() as conn:
        return _view(call, attributes.get(conn, uuid))


@routes.delete("/v2/attributes/<uuid>", CHANGE, status=204)
def delete_attribute(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        attributes.delete(conn, uuid)


def _view(call: Call, row: Row) -> Attribute:
    return Attribute(**row._asdict(), key=row.name, links=call.links(f"/v2/attributes/{row.uuid}"))
