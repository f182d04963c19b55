"""What consumers hold: reading it, setting it and reshaping it."""

from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from rackwright_common.auth.rules import SITE_READER, SITE_WRITER, Rule
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output, as_uuid
from rackwright_common.http.routes import LARGE_BODY_LIMIT, Reply, Routes
from rackwright_common.http.versions import Since
from scheduler.api.inventories import AllInventories, check_capacity
from scheduler.api.schemas import Count, Identifier, RequiredSince, Schema, UpperName, Uuid, UuidKey, problem
from scheduler.ledger import allocations, consumers, providers
from scheduler.ledger.allocations import ANY_GENERATION, Setting
from scheduler.ledger.consumers import Consumer
from scheduler.ledger.usages import UNKNOWN_TYPE

READ = Rule("placement:allocations:list", SITE_READER, "See what consumers hold.")
SET = Rule("placement:allocations:update", SITE_WRITER, "Set what consumers hold.")
DELETE = Rule("placement:allocations:delete", SITE_WRITER, "Release what a consumer holds.")
RESHAPE = Rule("placement:reshaper:reshape", SITE_WRITER, "Move inventories and their allocations together.")
routes = Routes()
MAX_AT_ONCE = 1000  # Consumers, and also providers.
_NOBODY = "00000000-0000-0000-0000-000000000000"
_Suffix = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_-]{0,64}$")]


class OnProvider(Schema):
    resources: Annotated[dict[UpperName, Count], Field(min_length=1)]
    generation: int | None = None  # Clients send back what they have read.


class Holding(Schema):
    allocations: Annotated[dict[UuidKey, OnProvider], Field(max_length=MAX_AT_ONCE)]
    project_id: Annotated[Identifier, RequiredSince(1, 8)] = _NOBODY
    user_id: Annotated[Identifier, RequiredSince(1, 8)] = _NOBODY
    consumer_generation: Annotated[int | None, RequiredSince(1, 28)] = None
    mappings: Annotated[dict[_Suffix, list[Uuid]], Field(min_length=1), Since(1, 34)] = Field(default={})
    consumer_type: Annotated[UpperName, RequiredSince(1, 38)] = ""

    def setting(self, consumer_uuid: str) -> Setting:
        return Setting(
            Consumer(consumer_uuid, self.project_id, self.user_id, consumer_type=self.consumer_type or None),
            {uuid: held.resources for uuid, held in self.allocations.items()},
            self.consumer_generation if "consumer_generation" in self.model_fields_set else ANY_GENERATION,
        )


class OneHolding(Holding):
    @field_validator("allocations", mode="before")
    @classmethod
    def _in_the_form_of_its_version(cls, raw: Any, info: ValidationInfo) -> Any:
        version = info.context or (1, 39)
        if version < (1, 12):
            return _from_list(raw)
        if raw == {} and version < (1, 28):
            raise problem("minProperties", "{} should be non-empty")
        return raw


Holdings = Annotated[dict[UuidKey, Holding], Field(max_length=MAX_AT_ONCE)]


class Reshape(Schema):
    inventories: Annotated[dict[UuidKey, AllInventories], Field(min_length=1, max_length=MAX_AT_ONCE)]
    allocations: Holdings


class HeldOnProvider(Output):
    generation: int
    resources: dict[str, int]


class ConsumerAllocations(Output):
    allocations: dict[str, HeldOnProvider]
    project_id: Annotated[str | None, Since(1, 12)] = None
    user_id: Annotated[str | None, Since(1, 12)] = None
    consumer_generation: Annotated[int | None, Since(1, 28)] = None
    consumer_type: Annotated[str | None, Since(1, 38)] = None


class HeldByConsumer(Output):
    resources: dict[str, int]
    consumer_generation: int


class ProviderAllocations(Output):
    resource_provider_generation: int
    allocations: dict[str, HeldByConsumer]


@routes.get("/allocations/<consumer_uuid>", READ)
def show_allocations(call: Call, consumer_uuid: str) -> Reply[ConsumerAllocations]:
    uuid = as_uuid(consumer_uuid) or consumer_uuid
    with call.db.snapshot() as conn:
        consumer, rows = consumers.find(conn, uuid), consumers.held_by(conn, uuid)
    if not (consumer and rows):
        others = dict.fromkeys(ConsumerAllocations.model_fields.keys() - {"allocations"}, True)
        return Reply(ConsumerAllocations(allocations={}), exclude=others)
    held = {row.provider_uuid: HeldOnProvider(generation=row.generation, resources={}) for row in rows}
    for row in rows:
        held[row.provider_uuid].resources[row.resource_class] = row.used
    return Reply(
        ConsumerAllocations(
            allocations=held,
            project_id=consumer.project_id or _NOBODY,
            user_id=consumer.user_id or _NOBODY,
            consumer_generation=consumer.generation,
            consumer_type=consumer.consumer_type or UNKNOWN_TYPE,
        )
    )


@routes.put("/allocations/<consumer_uuid>", SET, status=204)
def set_allocations(call: Call, consumer_uuid: str, body: OneHolding) -> None:
    if not (uuid := as_uuid(consumer_uuid)):
        raise Invalid(f"Malformed consumer_uuid: {consumer_uuid[:80]}")
    with call.db.write() as conn:
        allocations.replace(conn, [body.setting(uuid)])


@routes.post("/allocations", SET, status=204, since=Since(1, 13), body_limit=LARGE_BODY_LIMIT)
def set_many_allocations(call: Call, body: Annotated[Holdings, Field(min_length=1)]) -> None:
    with call.db.write() as conn:
        allocations.replace(conn, [holding.setting(uuid) for uuid, holding in body.items()])


@routes.delete("/allocations/<consumer_uuid>", DELETE, status=204)
def release_allocations(call: Call, consumer_uuid: str) -> None:
    with call.db.write() as conn:
        allocations.release(conn, as_uuid(consumer_uuid) or consumer_uuid)


@routes.get("/resource_providers/<uuid>/allocations", READ)
def list_provider_allocations(call: Call, uuid: str) -> Reply[ProviderAllocations]:
    with call.db.snapshot() as conn:
        generation, rows = providers.get(conn, uuid).generation, consumers.held_on(conn, uuid)
    held = {
        row.consumer_uuid: HeldByConsumer(consumer_generation=row.generation, resources={}) for row in rows
    }
    for row in rows:
        held[row.consumer_uuid].resources[row.resource_class] = row.used
    hidden = {} if call.version >= (1, 28) else {"allocations": {"__all__": {"consumer_generation": True}}}
    return Reply(
        ProviderAllocations(resource_provider_generation=generation, allocations=held), exclude=hidden
    )


@routes.post("/reshaper", RESHAPE, status=204, since=Since(1, 30), body_limit=LARGE_BODY_LIMIT)
def reshape(call: Call, body: Reshape) -> None:
    with call.db.write() as conn:
        shapes = []
        for uuid, shape in body.inventories.items():
            try:
                provider = providers.locked(conn, uuid, shape.resource_provider_generation)
            except NotFound as error:
                raise Invalid(f"inventories: {error.message}", code="resource_provider.not_found") from None
            check_capacity(call, provider, shape.wanted(), "update")
            shapes.append((provider, shape.wanted()))
        allocations.reshape(
            conn, shapes, [holding.setting(uuid) for uuid, holding in body.allocations.items()]
        )


def _from_list(raw: Any) -> dict[Any, Any]:
    if not isinstance(raw, list):
        raise problem("type", f"{repr(raw)[:120]} is not of type 'array', as it must be before version 1.12")
    if not raw:
        raise problem("minItems", "[] should be non-empty")
    found = {}
    for entry in raw:
        match entry:
            case {"resource_provider": {"uuid": str(uuid), **extra}, **rest} if not extra:
                found[as_uuid(uuid) or uuid] = rest
            case _:
                raise problem("required", "'resource_provider' is a required property, and has only a 'uuid'")
    return found
