"""Reading resource providers."""

from typing import Annotated

from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Link, Output, UuidText
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since
from scheduler.ledger import providers

READ = Rule(
    "placement:resource_providers:read", SITE_READER, "See providers, inventories, usages and traits."
)
routes = Routes()


class ProviderQuery(Input):
    name: str | None = None
    in_tree: Annotated[UuidText | None, Since(1, 14)] = None


class Provider(Output):
    uuid: str
    name: str
    generation: int
    parent_provider_uuid: Annotated[str | None, Since(1, 14)]
    root_provider_uuid: Annotated[str, Since(1, 14)]
    links: list[Link]


class ProviderList(Output):
    resource_providers: list[Provider]


class ProviderInventory(Output):
    total: int
    reserved: int
    min_unit: int = 1
    max_unit: int
    step_size: int = 1
    allocation_ratio: float


class ProviderInventories(Output):
    resource_provider_generation: int
    inventories: dict[str, ProviderInventory]


class ProviderUsages(Output):
    resource_provider_generation: int
    usages: dict[str, int]


class ProviderTraits(Output):
    resource_provider_generation: int
    traits: list[str]


@routes.get("/resource_providers", READ)
def list_providers(call: Call, query: ProviderQuery) -> ProviderList:
    with call.db.read() as conn:
        rows = providers.listing(conn, name=query.name, in_tree=query.in_tree)
    return ProviderList(resource_providers=[_view(call, row) for row in rows])


@routes.get("/resource_providers/<uuid>", READ)
def show_provider(call: Call, uuid: str) -> Provider:
    with call.db.read() as conn:
        return _view(call, providers.get(conn, uuid))


@routes.get("/resource_providers/<uuid>/inventories", READ)
def list_inventories(call: Call, uuid: str) -> ProviderInventories:
    with call.db.read() as conn:
        generation, held = providers.get(conn, uuid).generation, providers.inventories_of(conn, uuid)
    views = {
        name: ProviderInventory.model_validate(each, from_attributes=True) for name, each in held.items()
    }
    return ProviderInventories(resource_provider_generation=generation, inventories=views)


@routes.get("/resource_providers/<uuid>/usages", READ)
def show_usages(call: Call, uuid: str) -> ProviderUsages:
    with call.db.read() as conn:
        generation, held = providers.get(conn, uuid).generation, providers.inventories_of(conn, uuid)
    usages = {name: inventory.used for name, inventory in held.items()}
    return ProviderUsages(resource_provider_generation=generation, usages=usages)


@routes.get("/resource_providers/<uuid>/traits", READ, since=Since(1, 6))
def list_traits(call: Call, uuid: str) -> ProviderTraits:
    with call.db.read() as conn:
        generation, traits = providers.get(conn, uuid).generation, providers.traits_of(conn, uuid)
    return ProviderTraits(resource_provider_generation=generation, traits=sorted(traits))


def _view(call: Call, row: Row) -> Provider:
    return Provider(
        uuid=row.uuid,
        name=row.name,
        generation=row.generation,
        parent_provider_uuid=row.parent_uuid,
        root_provider_uuid=row.root_uuid,
        links=[Link(href=f"{call.prefix}/resource_providers/{row.uuid}")],
    )
