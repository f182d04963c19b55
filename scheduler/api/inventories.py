"""A provider's inventories."""

from collections.abc import Mapping
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, MethodNotAllowed, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import MAX_INT, Output
from rackwright_common.http.routes import Reply, Routes
from rackwright_common.http.versions import Since
from scheduler.api.providers import MANAGE, READ
from scheduler.api.schemas import Count, Schema, UpperName
from scheduler.ledger import inventories, names, providers
from scheduler.ledger.inventories import Inventory

routes = Routes()
_ALL, _ONE = "/resource_providers/<uuid>/inventories", "/resource_providers/<uuid>/inventories/<name>"


class Terms(Schema):
    total: Count
    reserved: Annotated[int, Field(ge=0, le=MAX_INT)] = 0
    min_unit: Count = 1
    max_unit: Count = MAX_INT
    step_size: Count = 1
    allocation_ratio: Annotated[float, Field(ge=0, le=3.40282e38)] = 1.0
    resource_provider_generation: int | None = None  # Clients send back what they have read.

    def inventory(self) -> Inventory:
        return Inventory(*(getattr(self, name) for name in Inventory._fields))


class NewInventory(Terms):
    resource_class: UpperName


class InventoryChange(Terms):
    resource_provider_generation: int


class AllInventories(Schema):
    resource_provider_generation: int
    inventories: Annotated[dict[UpperName, Terms], Field(max_length=1000)]

    def wanted(self) -> dict[str, Inventory]:
        return {name: terms.inventory() for name, terms in self.inventories.items()}


class InventoryView(Output):
    total: int
    reserved: int
    min_unit: int
    max_unit: int
    step_size: int
    allocation_ratio: float


class OneInventory(InventoryView):
    resource_provider_generation: int


class InventoryList(Output):
    resource_provider_generation: int
    inventories: dict[str, InventoryView]


@routes.get(_ALL, READ)
def list_inventories(call: Call, uuid: str) -> InventoryList:
    with call.db.read() as conn:
        return _all(conn, uuid)


@routes.put(_ALL, MANAGE)
def set_inventories(call: Call, uuid: str, body: AllInventories) -> InventoryList:
    with call.db.write() as conn:
        provider = providers.locked(conn, uuid, body.resource_provider_generation)
        _change(conn, call, provider, {}, body.wanted(), "update")
        return _all(conn, uuid)


@routes.delete(_ALL, MANAGE, status=204, since=Since(1, 5), too_old=MethodNotAllowed)
def delete_inventories(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        inventories.replace(conn, providers.locked(conn, uuid), {})


@routes.post(_ALL, MANAGE, status=201)
def create_inventory(call: Call, uuid: str, body: NewInventory) -> Reply[OneInventory]:
    name = body.resource_class
    with call.db.write() as conn:
        provider, held = providers.locked(conn, uuid), inventories.of(conn, uuid)
        if name in held:
            raise Conflict(f"Update conflict: {provider.name} already has {name}.", code="concurrent_update")
        _change(conn, call, provider, held, {name: body.inventory()}, "create")
        return Reply(
            _one(conn, uuid, name), {"Location": call.url(f"/resource_providers/{uuid}/inventories/{name}")}
        )


@routes.get(_ONE, READ)
def show_inventory(call: Call, uuid: str, name: str) -> OneInventory:
    with call.db.read() as conn:
        return _one(conn, uuid, name)


@routes.put(_ONE, MANAGE)
def update_inventory(call: Call, uuid: str, name: str, body: InventoryChange) -> OneInventory:
    with call.db.write() as conn:
        provider = providers.locked(conn, uuid, body.resource_provider_generation)
        held = inventories.of(conn, uuid)
        if name not in held:
            raise Invalid(
                f"Unable to update inventory for resource provider {uuid}: "
                f"No inventory record with resource class {name[:255]} is there."
            )
        _change(conn, call, provider, held, {name: body.inventory()}, "update")
        return _one(conn, uuid, name)


@routes.delete(_ONE, MANAGE, status=204)
def delete_inventory(call: Call, uuid: str, name: str) -> None:
    with call.db.write() as conn:
        provider, held = providers.locked(conn, uuid), inventories.of(conn, uuid)
        if held.pop(name, None) is None:
            raise NotFound(f"No inventory of class {name[:255]} found for delete.")
        inventories.replace(conn, provider, held)


def check_capacity(call: Call, provider: Row, wanted: Mapping[str, Inventory], verb: str) -> None:
    """From 1.26, all of an inventory may be reserved."""
    may_be_empty = call.version >= (1, 26)
    for name, inventory in wanted.items():
        if inventory.reserved > inventory.total or not (may_be_empty or inventory.capacity):
            raise Invalid(
                f"Unable to {verb} inventory for resource provider {provider.uuid}: "
                f"for {name}, the reserved value is "
                + ("greater than total." if may_be_empty else "greater than or equal to total.")
            )


def _change(
    conn: sa.Connection,
    call: Call,
    provider: Row,
    kept: Mapping[str, Inventory],
    new: Mapping[str, Inventory],
    verb: str,
) -> None:
    check_capacity(call, provider, new, verb)
    names.CLASSES.require(
        conn, new, f"Unknown resource class in inventory for resource provider {provider.uuid}: "
    )
    inventories.replace(conn, provider, {**kept, **new})


def _all(conn: sa.Connection, uuid: str) -> InventoryList:
    generation = providers.get(conn, uuid).generation
    views = {name: InventoryView(**each._asdict()) for name, each in inventories.of(conn, uuid).items()}
    return InventoryList(resource_provider_generation=generation, inventories=views)


def _one(conn: sa.Connection, uuid: str, name: str) -> OneInventory:
    held = _all(conn, uuid)
    if name not in held.inventories:
        raise NotFound(f"No inventory of class {name[:255]} for {uuid}.")
    return OneInventory(
        **dict(held.inventories[name]), resource_provider_generation=held.resource_provider_generation
    )
