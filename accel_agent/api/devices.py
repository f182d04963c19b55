"""Reading devices, and the route that agents report them to."""

import json
from typing import Annotated

from pydantic import AfterValidator, Field

from accel_agent import devices, profiles
from accel_agent.pci.functions import ADDRESS
from rackwright_common.auth.rules import HOST, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Amount, Input, Instant, LenientInput, Link, Output
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since
from scheduler.vocabulary import ResourceClass

READ = Rule("accelerator:device:get", SITE_READER, "See devices.")
AGENT = Rule("accelerator:agent", HOST, "Report a host's own devices.")
routes = Routes()

PciAddress = Annotated[str, Field(pattern=f"^{ADDRESS}$")]
PciId = Annotated[str, Field(pattern="^[0-9a-f]{4}$")]


def _device_class(name: str) -> str:
    """A host that offered VCPU as a device would change what that class means for every other host."""
    if not profiles.is_device_class(name):
        raise ValueError("this is not a class of device")
    return name


class ReportedDevice(LenientInput):
    address: PciAddress
    vendor_id: PciId
    product_id: PciId
    type: Annotated[str, Field(pattern="^[A-Z]{1,16}$")]
    resource_class: Annotated[ResourceClass, AfterValidator(_device_class)]
    numa_node: Amount | None
    nearest_nics: Annotated[list[PciAddress], Field(max_length=256)]
    traits: Annotated[set[Annotated[str, Field(pattern="^CUSTOM_[A-Z0-9_]{1,248}$")]], Field(max_length=32)]


class DeviceReport(LenientInput):
    devices: Annotated[list[ReportedDevice], Field(max_length=devices.MAX_PER_HOST)]


class DeviceQuery(Input):
    type: str | None = None
    vendor: str | None = None
    hostname: str | None = None


class Device(Output):
    uuid: str
    type: str
    vendor: str
    model: str
    hostname: str
    std_board_info: str
    vendor_board_info: str | None = None
    status: Annotated[str, Since(2, 3)]
    created_at: Instant
    updated_at: Instant | None
    links: list[Link]


class DeviceList(Output):
    devices: list[Device]


@routes.get("/v2/devices", READ)
def list_devices(call: Call, query: DeviceQuery) -> DeviceList:
    with call.db.read() as conn:
        rows = devices.listing(conn, hostname=query.hostname, type_=query.type, vendor_id=query.vendor)
    return DeviceList(devices=[_view(call, row) for row in rows])


@routes.get("/v2/devices/<uuid>", READ)
def show_device(call: Call, uuid: str) -> Device:
    with call.db.read() as conn:
        return _view(call, devices.get(conn, uuid))


@routes.put("/v2/agent/devices", AGENT, status=204)
def report_devices(call: Call, body: DeviceReport) -> None:
    if len({device.address for device in body.devices}) < len(body.devices):
        raise Invalid("devices: an address is listed twice.")
    sightings = [
        devices.Sighting(device.address, device.model_dump(exclude={"address", "traits"}), device.traits)
        for device in body.devices
    ]
    with call.db.write() as conn:
        devices.record_report(conn, call.host_uuid, sightings)


def _view(call: Call, device: Row) -> Device:
    board = {"address": device.address, "product_id": device.product_id, "numa_node": device.numa_node}
    return Device(
        **device._mapping,
        vendor=device.vendor_id,
        model=f"{device.vendor_id}:{device.product_id}",
        std_board_info=json.dumps(board),
        status="missing" if device.missing else "enabled",
        links=call.links(f"/v2/devices/{device.uuid}"),
    )
