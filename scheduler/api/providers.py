"""Resource providers."""

from typing import Annotated, Any

from pydantic import Field

from rackwright_common import events
from rackwright_common.auth.rules import SITE_READER, SITE_WRITER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Link, Output
from rackwright_common.http.routes import Empty, Plain, Routes
from rackwright_common.http.versions import Since
from scheduler.api import group_arguments
from scheduler.api.schemas import Schema, Uuid
from scheduler.candidates import listing
from scheduler.ledger import names, providers, stamps

READ = Rule("placement:resource_providers:read", SITE_READER, "See providers and all that they have.")
MANAGE = Rule("placement:resource_providers:manage", SITE_WRITER, "Create, change and delete providers.")
routes = Routes()
_LINKS = {
    "inventories": (1, 0),
    "usages": (1, 0),
    "aggregates": (1, 1),
    "traits": (1, 6),
    "allocations": (1, 11),
}


class ProviderQuery(Schema):
    name: str | None = None
    uuid: Uuid | None = None
    member_of: Annotated[list[str], Since(1, 3)] = Field(default=[])
    resources: Annotated[str | None, Since(1, 4)] = None
    in_tree: Annotated[Uuid | None, Since(1, 14)] = None
    required: Annotated[list[str], Since(1, 18)] = Field(default=[])


class ProviderChange(Schema):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    parent_provider_uuid: Annotated[Uuid | None, Since(1, 14)] = None


class NewProvider(ProviderChange):
    uuid: Uuid | None = None


class Provider(Output):
    uuid: str
    name: str
    generation: int
    parent_provider_uuid: Annotated[str | None, Since(1, 14)]
    root_provider_uuid: Annotated[str, Since(1, 14)]
    links: list[Link]


class ProviderList(Output):
    resource_providers: list[Provider]


@routes.get("/resource_providers", READ)
def list_providers(call: Call, query: ProviderQuery) -> Plain[ProviderList]:
    wanted = group_arguments.group(
        call.version, query.resources, query.required, query.member_of, query.in_tree
    )
    with call.db.read() as conn:
        names.CLASSES.require(conn, dict(wanted.resources), group_arguments.UNKNOWN_CLASS)
        names.TRAITS.require(conn, wanted.traits.names)
        rows = listing.matching(conn, wanted, query.name, query.uuid)
    return Plain({"resource_providers": [_view(call, row) for row in rows]})


@routes.post("/resource_providers", MANAGE)
def create_provider(call: Call, body: NewProvider) -> Plain[Provider] | Empty:
    with call.db.write() as conn:
        try:
            uuid = providers.create(
                conn, body.name, parent_uuid=body.parent_provider_uuid, given_uuid=body.uuid
            )
        except Invalid as error:
            named = f'"{body.name}", {body.uuid}' if body.uuid else f'"{body.name}"'
            raise Invalid(f"Unable to create resource provider {named}: {error.message}") from None
        provider = providers.get(conn, uuid)
        events.record(conn, _subject(provider), "created", "Created.", may_repeat=False)
    location = {"Location": call.url(f"/resource_providers/{uuid}")}
    return Plain(_view(call, provider), location) if call.version >= (1, 20) else Empty(location, 201)


@routes.get("/resource_providers/<uuid>", READ)
def show_provider(call: Call, uuid: str) -> Plain[Provider]:
    with call.db.read() as conn:
        return Plain(_view(call, providers.get(conn, uuid)))


@routes.put("/resource_providers/<uuid>", MANAGE)
def update_provider(call: Call, uuid: str, body: ProviderChange) -> Plain[Provider]:
    with call.db.write() as conn:
        provider, parent = providers.locked(conn, uuid), body.parent_provider_uuid
        if "parent_provider_uuid" in body.model_fields_set and parent != provider.parent_uuid:
            if provider.parent_uuid and call.version < (1, 37):
                verb = "re-parenting" if parent else "un-parenting"
                raise Invalid(f"Below version 1.37, {verb} a provider is not currently allowed.")
            providers.move(conn, provider, parent)
            events.record(
                conn, _subject(provider), "moved", f"Moved below {parent}." if parent else "Made a root."
            )
        providers.rename(conn, provider, body.name)
        return Plain(_view(call, providers.get(conn, uuid)))


@routes.delete("/resource_providers/<uuid>", MANAGE, status=204)
def delete_provider(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        stamps.lock(conn)
        provider = providers.get(conn, uuid, " for delete")
        providers.refuse_if_kept(provider, "deleted")
        providers.delete(conn, provider)
        events.record(conn, _subject(provider), "deleted", "Deleted.", may_repeat=False)


def _subject(provider: Row) -> events.Subject:
    return events.Subject("provider", provider.uuid, provider.name)


def _view(call: Call, row: Row) -> dict[str, Any]:
    path = f"{call.prefix}/resource_providers/{row.uuid}"
    links = [
        {"rel": name, "href": f"{path}/{name}"} for name, first in _LINKS.items() if call.version >= first
    ]
    view = {
        "uuid": row.uuid,
        "name": row.name,
        "generation": row.generation,
        "links": [{"rel": "self", "href": path}, *links],
    }
    if call.version >= (1, 14):
        view |= {"parent_provider_uuid": row.parent_uuid, "root_provider_uuid": row.root_uuid}
    return view
