"""What a host's agent calls: what devices it has, what it must do to them, and how that went."""

from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from accel_agent import attachments, deployables, images, reports
from accel_agent.deployables import Stage
from accel_agent.pci.settings import MAX_UNITS
from accel_agent.sightings import Sentence, Short
from inventory_api import images as image_store
from rackwright_common.auth.rules import HOST, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import LenientInput, Output, UuidText
from rackwright_common.http.routes import Routes
from rackwright_common.http.streams import Download
from scheduler import hosts, restored

AGENT = Rule("accelerator:agent", HOST, "Report a host's own devices, and prepare them.")
routes = Routes(native=True)


class DeviceReport(LenientInput):
    devices: list[Any] = Field(max_length=2 * MAX_UNITS)  # Each is a Sighting, and is checked by itself.
    left_out: dict[Short, Sentence] = Field(default={}, max_length=2 * MAX_UNITS)  # Why, by their routes.
    notes: list[Sentence] = Field(default=[], max_length=32)


class Bitstream(Output):
    uuid: str
    size: int | None = None  # This and the next are None once the image has been deleted.
    sha512: str | None = None
    region: str | None = None
    loaded_as: str | None = None  # The device's function id when the image was last loaded onto it.


class HeldUnit(Output):
    card_address: str
    route: str | None
    serial: str | None
    vendor_id: str
    product_id: str
    part: str
    holder: str | None


class Attachment(HeldUnit):
    uuid: str
    version: int
    stage: str
    purpose: str
    vgpu_type: str | None
    resets: bool
    error: str | None
    image: Bitstream | None


class DesiredDevices(Output):
    version: int
    attachments: list[Attachment]
    held: list[HeldUnit]  # With those that are only claimed in the ledger.


class Result(LenientInput):
    uuid: UuidText
    version: Annotated[int, Field(ge=0, lt=2**63)]
    error: Sentence | None


class Results(LenientInput):
    results: list[Result] = Field(max_length=2 * MAX_UNITS)


@routes.put("/v2/agent/devices", AGENT, status=204, body_limit=4 * 1024 * 1024)
def report_devices(call: Call, body: DeviceReport) -> None:
    seen, problems = reports.checked(body.devices)
    with call.db.write() as conn:
        reports.record(conn, call.host_uuid, seen, [*body.notes, *problems], body.left_out)


@routes.get("/v2/agent/attachments", AGENT)
def show_attachments(call: Call) -> DesiredDevices:
    with call.db.read() as conn:
        restored.refuse_if_marked(conn, call.host_uuid)
        version = hosts.work_version(conn, call.host_uuid)
        held = [unit for unit in deployables.on_host(conn, call.host_uuid) if unit.is_held]
        work = [Attachment(**unit._asdict(), image=_bitstream(conn, unit)) for unit in held if unit.stage]
    return DesiredDevices(
        version=version, attachments=work, held=[HeldUnit(**unit._asdict()) for unit in held]
    )


@routes.put("/v2/agent/attachments", AGENT, status=204)
def report_attachments(call: Call, body: Results) -> None:
    results = {(each.uuid, each.version): each.error for each in body.results}
    with call.db.write() as conn:
        attachments.take_results(conn, call.conf, call.host_uuid, results)


@routes.get("/v2/agent/images/<uuid>", AGENT)
def download_bitstream(call: Call, uuid: str) -> Download:
    with call.db.read() as conn:
        units = deployables.on_host(conn, call.host_uuid)
        if not any(unit.image_uuid == uuid and unit.stage != Stage.LEAVING for unit in units):
            raise NotFound(f"No device of this host is to be loaded with the image {uuid[:80]}.")
        image = image_store.get(conn, uuid)
    return Download(image_store.open_data(call.runtime, image))


def _bitstream(conn: sa.Connection, unit: Row) -> Bitstream | None:
    if unit.image_uuid is None or unit.stage == Stage.LEAVING:
        return None
    is_loaded = unit.bitstream_id == unit.image_uuid
    found = Bitstream(
        uuid=unit.image_uuid, loaded_as=unit.facts["details"].get("function_id") if is_loaded else None
    )
    if image := image_store.newest_active(conn, unit.image_uuid):
        found.size, found.sha512 = image.size, image.os_hash_value
        found.region = image.properties.get(images.REGION)
    return found
