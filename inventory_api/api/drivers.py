"""Drivers, and the conductors that run them."""

from typing import Annotated, Any, Literal

import sqlalchemy as sa

from inventory_api import conductors, drivers
from inventory_api.api.wire import FieldQuery, Listing, ListQuery, Resource, Stored, link
from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.versions import Since

READ = Rule("baremetal:driver:get", SITE_READER, "See drivers and conductors.")
routes = Routes()

_LATER_INTERFACES = {"storage": (1, 33), "rescue": (1, 38), "bios": (1, 40), "firmware": (1, 86)}


class DriverFields(Input):
    fields: Annotated[str | None, Since(1, 77)] = None


class DriverQuery(DriverFields):
    type: Annotated[Literal["classic", "dynamic"] | None, Since(1, 30)] = None
    detail: Annotated[bool, Since(1, 30)] = False


class Conductor(Stored):
    hostname: str
    conductor_group: str
    alive: bool
    drivers: list[str]


class ConductorList(Listing):
    conductors: list[Conductor]


CONDUCTORS = Resource(Conductor, "conductors", ("hostname", "conductor_group", "alive"), key="hostname")


@routes.get("/v1/drivers", READ)
def list_drivers(call: Call, query: DriverQuery) -> dict[str, list[dict[str, Any]]]:
    names = [] if query.type == "classic" else sorted(drivers.ALL)
    return {"drivers": [_driver(call, name, query.fields, detail=query.detail) for name in names]}


@routes.get("/v1/drivers/<name>", READ)
def show_driver(call: Call, name: str, query: DriverFields) -> dict[str, Any]:
    return _driver(call, name, query.fields, detail=True)


@routes.get("/v1/drivers/<name>/properties", READ)
def list_driver_properties(call: Call, name: str) -> dict[str, str]:
    return {**_found(name).properties, **drivers.BOOT_PROPERTIES}


@routes.get("/v1/conductors", READ, since=Since(1, 49), too_old=NotFound)
def list_conductors(call: Call, query: ListQuery) -> Plain[ConductorList]:
    with call.db.read() as conn:
        page = conductors.page(conn, CONDUCTORS.window(call, query))
        return CONDUCTORS.many(call, page, query, [_conductor(conn, row) for row in page.rows])


@routes.get("/v1/conductors/<hostname>", READ, since=Since(1, 49), too_old=NotFound)
def show_conductor(call: Call, hostname: str, query: FieldQuery) -> Plain[Conductor]:
    with call.db.read() as conn:
        return CONDUCTORS.one(call, _conductor(conn, conductors.get(conn, hostname)), query.fields)


def _conductor(conn: sa.Connection, row: Row) -> dict[str, Any]:
    return row._asdict() | {
        "conductor_group": "",
        "alive": conductors.is_alive(conn, row),
        "drivers": sorted(drivers.ALL),
    }


def _found(name: str) -> drivers.Driver:
    try:
        return drivers.named(name)
    except Invalid as error:
        raise NotFound(error.message) from None


def _driver(call: Call, name: str, fields: str | None, *, detail: bool) -> dict[str, Any]:
    driver, url = _found(name), call.url(f"/v1/drivers/{name}")
    with call.db.read() as conn:
        shown: dict[str, Any] = {"name": name, "hosts": conductors.alive(conn), "links": link(url)}
    if call.version >= (1, 14):
        shown["properties"] = link(f"{url}/properties")
    if call.version >= (1, 30):
        shown["type"] = "dynamic"
        offered = {kind: driver.offered(kind) for kind in (*driver.interfaces, "inspect")}
        for kind, names in offered.items() if detail or fields else ():
            if call.version >= _LATER_INTERFACES.get(kind, (1, 30)):
                shown |= {f"default_{kind}_interface": names[0], f"enabled_{kind}_interfaces": names}
    asked = {*fields.split(","), "links"} if fields else shown.keys()
    if unknown := sorted(asked - shown.keys()):
        raise Invalid(f"fields: {unknown[0][:80]} is not supported.")
    return {key: value for key, value in shown.items() if key in asked}
