"""Traits, and those that a provider has."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from rackwright_common.auth.rules import SITE_READER, SITE_WRITER, Rule
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Empty, Routes
from rackwright_common.http.versions import Since
from scheduler import vocabulary
from scheduler.api import providers as provider_api
from scheduler.api.dialect import cache_headers
from scheduler.api.schemas import Identifier, Schema
from scheduler.ledger import providers, traits
from scheduler.ledger.names import TRAITS

READ = Rule("placement:traits:read", SITE_READER, "See which traits exist.")
MANAGE = Rule("placement:traits:manage", SITE_WRITER, "Create and delete custom traits.")
routes = Routes(since=Since(1, 6))


class TraitQuery(Schema):
    name: str | None = None
    associated: str | None = None


class NewTraits(Schema):
    traits: Annotated[list[Identifier], Field(max_length=2000)]
    resource_provider_generation: int


class TraitList(Output):
    traits: list[str]


class ProviderTraits(TraitList):
    resource_provider_generation: int


@routes.get("/traits", READ)
def list_traits(call: Call, query: TraitQuery) -> TraitList:
    test, colon, operand = (query.name or "").partition(":")
    if query.name is not None and not (colon and test in ("in", "startswith")):
        raise Invalid(
            "Badly formatted name parameter. Expected name query string parameter in form: "
            f'?name=[in|startswith]:[name1,name2|prefix]. Got: "{query.name[:255]}"'
        )
    if (associated := query.associated and query.associated.lower()) not in (None, "true", "false"):
        raise Invalid('The query parameter "associated" only accepts "true" or "false".')
    with call.db.read() as conn:
        found = TRAITS.listing(conn)
        if associated:
            used = TRAITS.used(conn)
            found = [name for name in found if (name in used) == (associated == "true")]
    listed = set(operand.split(","))
    return TraitList(
        traits=[name for name in found if (name in listed if test == "in" else name.startswith(operand))]
    )


@routes.get("/traits/<name>", READ, status=204)
def show_trait(call: Call, name: str) -> None:
    with call.db.read() as conn:
        TRAITS.require_one(conn, name)


@routes.put("/traits/<name>", MANAGE, status=201)
def create_trait(call: Call, name: str) -> Empty:
    if not vocabulary.CUSTOM.fullmatch(name):
        raise Invalid(
            "The trait is invalid. A valid trait must be no longer than 255 characters, start with the "
            'prefix "CUSTOM_" and use following characters: "A"-"Z", "0"-"9" and "_".'
        )
    with call.db.write() as conn:
        is_new = TRAITS.add_missing(conn, [name])
    return Empty({"Location": call.url(f"/traits/{name}"), **cache_headers(call)}, 201 if is_new else 204)


@routes.delete("/traits/<name>", MANAGE, status=204)
def delete_trait(call: Call, name: str) -> None:
    with call.db.write() as conn:
        TRAITS.delete(conn, name)


@routes.get("/resource_providers/<uuid>/traits", provider_api.READ)
def list_provider_traits(call: Call, uuid: str) -> ProviderTraits:
    with call.db.read() as conn:
        return _view(conn, uuid)


@routes.put("/resource_providers/<uuid>/traits", provider_api.MANAGE)
def set_provider_traits(call: Call, uuid: str, body: NewTraits) -> ProviderTraits:
    with call.db.write() as conn:
        providers.locked(conn, uuid, body.resource_provider_generation)
        TRAITS.require(conn, body.traits)
        traits.replace(conn, uuid, set(body.traits))
        return _view(conn, uuid)


@routes.delete("/resource_providers/<uuid>/traits", provider_api.MANAGE, status=204)
def delete_provider_traits(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        traits.replace(conn, providers.locked(conn, uuid).uuid, set())


def _view(conn: sa.Connection, uuid: str) -> ProviderTraits:
    generation = providers.get(conn, uuid).generation
    return ProviderTraits(resource_provider_generation=generation, traits=sorted(traits.of(conn, uuid)))
