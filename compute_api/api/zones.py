"""Availability zones, with the services that are in them."""

from collections import defaultdict
from typing import Any

from pydantic import Field

from compute_api.api.services import READ, entries
from rackwright_common.auth.rules import READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Routes

READ_ZONES = Rule("compute:zones:list", READER, "See the names of availability zones.")
routes = Routes()


class Zone(Output):
    name: str = Field(serialization_alias="zoneName")
    state: dict[str, bool] = Field(serialization_alias="zoneState")
    hosts: dict[str, dict[str, dict[str, Any]]] | None


class ZoneList(Output):
    zones: list[Zone] = Field(serialization_alias="availabilityZoneInfo")


@routes.get("/v2.1/os-availability-zone", READ_ZONES)
def list_zones(call: Call) -> ZoneList:
    zones = list_zones_with_hosts(call).zones
    internal = call.conf.internal_service_availability_zone
    return ZoneList(
        zones=[zone.model_copy(update={"hosts": None}) for zone in zones if zone.name != internal]
    )


@routes.get("/v2.1/os-availability-zone/detail", READ)
def list_zones_with_hosts(call: Call) -> ZoneList:
    by_zone: dict[str, dict[str, dict[str, dict[str, Any]]]] = defaultdict(lambda: defaultdict(dict))
    available: set[str] = set()
    with call.db.read() as conn:
        for each in entries(conn, call):
            seen_at = each.seen_at.isoformat(timespec="seconds")
            for zone in each.zones:
                by_zone[zone][each.host][each.binary] = {
                    "active": each.enabled,
                    "available": each.up,
                    "updated_at": seen_at,
                }
            available.update(each.zones if each.enabled and each.up else ())
    return ZoneList(
        zones=[
            Zone(name=name, state={"available": name in available}, hosts=by_zone[name])
            for name in sorted(by_zone)
        ]
    )
