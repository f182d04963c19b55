"""Devices."""

import json
from collections import defaultdict
from typing import Annotated

from accel_agent import deployables, devices, health
from accel_agent.api.listing import Filtered, Listing, window
from accel_agent.sightings import Facts
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Link, Output, ShortText
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since

# Cyborg's own rule. Its tests demand that the system's scope is refused.
SEE_DEVICES = "(role:manager or role:service) and not system_scope:all"
READ = Rule("accelerator:device:get", SEE_DEVICES, "See devices.")
READ_DETAILS = Rule("accelerator:device:get_details", SITE_READER, "See devices' health, and who holds them.")
CHANGE = Rule("accelerator:device:update", ADMIN, "Enable, disable, clear and forget devices.")
routes = Routes()


class DeviceQuery(Filtered):
    type: ShortText | None = None
    vendor: ShortText | None = None
    hostname: ShortText | None = None


class Device(Output):
    uuid: str
    type: str
    vendor: str
    model: str
    hostname: str
    std_board_info: str
    vendor_board_info: str
    status: Annotated[str, Since(2, 3)]
    created_at: Instant
    updated_at: Instant | None
    links: list[Link]


class DeviceList(Listing):
    devices: list[Device]


class Unit(Output):
    uuid: str
    provider_uuid: str
    name: str
    part: str
    address: str
    resource_class: str
    traits: list[str]
    holder: str | None
    unavailable: str | None  # Why it is not offered.
    obstacle: str | None  # Why no guest can have it.
    error: str | None  # What its host could not do to it.


class DeviceDetails(Output):
    uuid: str
    hostname: str
    address: str
    type: str
    vendor_id: str
    product_id: str
    serial: str | None
    status: str
    quarantine: str | None
    facts: Facts
    units: list[Unit]


class DetailsList(Listing):
    devices: list[DeviceDetails]


@routes.get("/v2/devices", READ)
def list_devices(call: Call, query: DeviceQuery) -> DeviceList:
    with call.db.snapshot() as conn:
        page = devices.page(conn, window(call, query), query.terms(devices.FILTERS))
    return DeviceList(devices=[_view(call, row) for row in page.rows], next=call.next_url(page))


@routes.get("/v2/devices/detail", READ_DETAILS)
def list_devices_in_detail(call: Call, query: DeviceQuery) -> DetailsList:
    units = defaultdict(list)
    with call.db.snapshot() as conn:
        page = devices.page(conn, call.window(query), query.terms(devices.FILTERS))
        for unit in deployables.of_devices(conn, [device.id for device in page.rows]):
            units[unit.device_id].append(Unit(**unit._asdict()))
    found = [
        DeviceDetails(**row._asdict(), status=devices.status(row), units=units[row.id]) for row in page.rows
    ]
    return DetailsList(devices=found, next=call.next_url(page))


@routes.get("/v2/devices/<uuid>", READ)
def show_device(call: Call, uuid: str) -> Device:
    with call.db.snapshot() as conn:
        return _view(call, devices.get(conn, uuid))


@routes.post("/v2/devices/<uuid>/disable", CHANGE, status=204)
def disable_device(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        devices.set_disabled(conn, uuid, True)


@routes.post("/v2/devices/<uuid>/enable", CHANGE, status=204)
def enable_device(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        devices.set_disabled(conn, uuid, False)


@routes.post("/v2/devices/<uuid>/clear", CHANGE, status=204)
def clear_quarantine(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        health.clear(conn, uuid)


@routes.delete("/v2/devices/<uuid>", CHANGE, status=204)
def forget_missing_device(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        devices.forget(conn, uuid)


def _view(call: Call, device: Row) -> Device:
    facts = Facts.model_validate(device.facts)
    board = {"address": device.address, "product_id": device.product_id, "numa_node": facts.numa_node}
    own = {
        "serial": device.serial,
        "slot": facts.slot,
        "degraded": facts.degraded,
        "quarantine": device.quarantine,
    }
    return Device(
        **device._asdict(),
        vendor=device.vendor_id,
        model=facts.model or f"{device.vendor_id}:{device.product_id}",
        std_board_info=json.dumps(board),
        vendor_board_info=json.dumps(facts.details | {name: value for name, value in own.items() if value}),
        status=devices.status(device),
        links=call.links(f"/v2/devices/{device.uuid}"),
    )
