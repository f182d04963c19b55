"""The aggregates that a provider is in. They are the Compute API's too, where one has the same uuid."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Routes, Shape
from rackwright_common.http.versions import Since
from scheduler import memberships
from scheduler.api import dialect
from scheduler.api.providers import MANAGE, READ
from scheduler.api.schemas import RequiredSince, Schema, Uuid, problem, unique
from scheduler.ledger import providers

routes = Routes(since=Since(1, 1))


class NewAggregates(Schema):
    aggregates: Annotated[list[Uuid], Field(max_length=2000), AfterValidator(unique)]
    resource_provider_generation: Annotated[int, RequiredSince(1, 19)] = 0


class ProviderAggregates(Output):
    aggregates: list[str]
    resource_provider_generation: Annotated[int, Since(1, 19)]


def _from_bare_list(raw: Any, info: ValidationInfo) -> Any:
    if info.context and info.context >= (1, 19):
        return raw
    if not isinstance(raw, list):
        raise problem("type", f"{repr(raw)[:120]} is not of type 'array', as it must be before version 1.19")
    return {"aggregates": raw}


_NEW = Shape(Annotated[NewAggregates, BeforeValidator(_from_bare_list)])


@routes.get("/resource_providers/<uuid>/aggregates", READ)
def list_provider_aggregates(call: Call, uuid: str) -> ProviderAggregates:
    with call.db.read() as conn:
        generation, held = providers.get(conn, uuid).generation, memberships.of(conn, uuid)
    return ProviderAggregates(aggregates=sorted(held), resource_provider_generation=generation)


@routes.put("/resource_providers/<uuid>/aggregates", MANAGE)
def set_provider_aggregates(call: Call, uuid: str, body: bytes) -> ProviderAggregates:
    """A missing provider is reported before a bad body."""
    counted = call.version >= (1, 19)
    with call.db.write() as conn:
        providers.locked(conn, uuid)
        new = dialect.read_body(call, _NEW, body)
        provider = providers.locked(conn, uuid, new.resource_provider_generation if counted else None)
        memberships.replace(conn, call.conf, provider, set(new.aggregates))
        providers.raise_generation(conn, [uuid] if counted else [])
    return ProviderAggregates(
        aggregates=new.aggregates, resource_provider_generation=provider.generation + counted
    )
