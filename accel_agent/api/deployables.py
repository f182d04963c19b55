"""Deployables, and programming them."""

import json
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from accel_agent import attributes, deployables, programming
from accel_agent.api.devices import SEE_DEVICES
from accel_agent.api.listing import Filtered, Listing, window
from rackwright_common.auth.rules import ADMIN, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Link, Output
from rackwright_common.http.routes import Routes

READ = Rule("accelerator:deployable:get", SEE_DEVICES, "See deployables.")
PROGRAM = Rule("accelerator:deployable:program", ADMIN, "Load an image onto an FPGA.")
routes = Routes()


class Image(Input):
    image_uuid: Label


class Programming(Input):
    op: Literal["add", "replace"]
    path: Literal["/program", "/bitstream_id"]
    value: Annotated[list[Image], Field(min_length=1, max_length=1)]


Patch = Annotated[list[Programming], Field(min_length=1, max_length=1)]


class Deployable(Output):
    uuid: str
    name: str
    parent_id: None = None
    root_id: None = None
    num_accelerators: int = 1
    device_id: int
    rp_uuid: str
    driver_name: str
    bitstream_id: str | None
    attributes_list: str
    created_at: Instant
    updated_at: Instant | None
    links: list[Link]


class DeployableList(Listing):
    deployables: list[Deployable]


@routes.get("/v2/deployables", READ)
def list_deployables(call: Call, query: Filtered) -> DeployableList:
    with call.db.snapshot() as conn:
        page = deployables.page(conn, window(call, query), query.terms(deployables.FILTERS))
        held = attributes.of(conn, [unit.id for unit in page.rows])
    return DeployableList(
        deployables=[_view(call, unit, held[unit.id]) for unit in page.rows], next=call.next_url(page)
    )


@routes.get("/v2/deployables/<uuid>", READ)
def show_deployable(call: Call, uuid: str) -> Deployable:
    with call.db.snapshot() as conn:
        unit = deployables.get(conn, uuid)
        return _view(call, unit, attributes.of(conn, [unit.id])[unit.id])


@routes.patch("/v2/deployables/<uuid>/program", PROGRAM, slow=True)
def program_deployable(call: Call, uuid: str, body: Patch) -> Deployable:
    programming.program(call.runtime, uuid, body[0].value[0].image_uuid)
    return show_deployable(call, uuid)


@routes.patch("/v2/deployables/<uuid>/program/<again>", PROGRAM, slow=True)
def program_deployable_as_the_sdk_does(call: Call, uuid: str, again: str, body: Patch) -> Deployable:
    """openstacksdk 4.27 puts the uuid after the path too."""
    if again != uuid:
        raise NotFound("The path names two deployables.")
    return program_deployable(call, uuid, body)


def _view(call: Call, unit: Row, held: Sequence[Row]) -> Deployable:
    return Deployable(
        **unit._asdict(),
        rp_uuid=unit.provider_uuid,
        driver_name=unit.facts.get("driver", ""),
        attributes_list=json.dumps([{each.name: each.value} for each in held]),
        links=call.links(f"/v2/deployables/{unit.uuid}"),
    )
