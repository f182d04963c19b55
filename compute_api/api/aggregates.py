"""Aggregates."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Output, SpecValue
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since
from scheduler import aggregates
from scheduler.snapshot.catalog import ZONE_KEY

READ = Rule("compute:aggregates:get", SITE_READER, "See aggregates.")
MANAGE = Rule("compute:aggregates:manage", ADMIN, "Create, change and delete aggregates.")
routes = Routes()


class AggregateChange(Input):
    name: Label | None = None
    availability_zone: Label | None = None


class NewAggregate(Input):
    name: Label
    availability_zone: Label | None = None


class NewAggregateBody(Input):
    aggregate: NewAggregate


class AggregateChangeBody(Input):
    aggregate: AggregateChange


class NamedHost(Input):
    host: Label


class MetadataChange(Input):
    metadata: Annotated[dict[Label, SpecValue | None], Field(max_length=128)]


class AggregateAction(Input):
    add_host: NamedHost | None = None
    remove_host: NamedHost | None = None
    set_metadata: MetadataChange | None = None


class Aggregate(Output):
    id: int
    uuid: Annotated[str, Since(2, 41)]
    name: str
    availability_zone: str | None
    hosts: list[str]
    metadata: dict[str, str]
    created_at: Instant
    updated_at: Instant | None
    deleted: bool = False
    deleted_at: None = None


class OneAggregate(Output):
    aggregate: Aggregate


class AggregateList(Output):
    aggregates: list[Aggregate]


@routes.get("/v2.1/os-aggregates", READ)
def list_aggregates(call: Call) -> AggregateList:
    with call.db.snapshot() as conn:
        rows, members = aggregates.listing(conn), aggregates.members(conn)
    return AggregateList(aggregates=[_view(row, members[row.uuid]) for row in rows])


@routes.post("/v2.1/os-aggregates", MANAGE)
def create_aggregate(call: Call, body: NewAggregateBody) -> OneAggregate:
    with call.db.write() as conn:
        return _one(
            conn, aggregates.create(conn, call.conf, body.aggregate.name, body.aggregate.availability_zone)
        )


@routes.get("/v2.1/os-aggregates/<ident>", READ)
def show_aggregate(call: Call, ident: str) -> OneAggregate:
    with call.db.snapshot() as conn:
        return _one(conn, aggregates.get(conn, ident))


@routes.put("/v2.1/os-aggregates/<ident>", MANAGE)
def update_aggregate(call: Call, ident: str, body: AggregateChangeBody) -> OneAggregate:
    metadata = body.aggregate.model_dump(include={ZONE_KEY}, exclude_unset=True)
    with call.db.write() as conn:
        return _one(
            conn,
            aggregates.update(conn, call.conf, ident, metadata, body.aggregate.name),
        )


@routes.delete("/v2.1/os-aggregates/<ident>", MANAGE)
def delete_aggregate(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        aggregates.delete(conn, ident)


@routes.post("/v2.1/os-aggregates/<ident>/action", MANAGE)
def act_on_aggregate(call: Call, ident: str, body: AggregateAction) -> OneAggregate:
    with call.db.write() as conn:
        match body.add_host, body.remove_host, body.set_metadata:
            case NamedHost(host=host), None, None:
                return _one(conn, aggregates.add_host(conn, call.conf, ident, host))
            case None, NamedHost(host=host), None:
                return _one(conn, aggregates.remove_host(conn, call.conf, ident, host))
            case None, None, MetadataChange(metadata=metadata):
                return _one(conn, aggregates.update(conn, call.conf, ident, metadata))
    raise Invalid("body: give exactly one of add_host, remove_host and set_metadata.")


def _one(conn: sa.Connection, aggregate: Row) -> OneAggregate:
    return OneAggregate(aggregate=_view(aggregate, aggregates.members(conn, aggregate)[aggregate.uuid]))


def _view(aggregate: Row, members: list[str]) -> Aggregate:
    return Aggregate(
        **aggregate._asdict(),
        availability_zone=aggregate.zone,
        hosts=members,
        metadata=aggregate.properties | ({ZONE_KEY: aggregate.zone} if aggregate.zone else {}),
    )
