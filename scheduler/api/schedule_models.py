"""The bodies of /schedule, and the gang that a request stands for."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

import sqlalchemy as sa
from pydantic import Field, model_validator

from rackwright_common.errors import Invalid, did_you_mean
from rackwright_common.http.models import Input, Label, Output, Positive, SpecValue, as_uuid
from scheduler import guest_only, spec_keys
from scheduler.closeness import keys
from scheduler.decisions import ANY, Explanation, Gang, Labels, Request
from scheduler.plugins.enabled import Enabled
from scheduler.snapshot.catalog import Catalog
from scheduler.vocabulary import ResourceClass, Trait

MAX_MEMBERS = 1000
MAX_KINDS = 16
Traits = Annotated[frozenset[Trait], Field(max_length=64)]
Names = Annotated[frozenset[Label], Field(max_length=64)]
Properties = Annotated[dict[Label, SpecValue], Field(max_length=128)]


class Member(Input):
    name: Label | None = None
    count: Annotated[int, Field(ge=1, le=MAX_MEMBERS)] = 1
    resources: Annotated[dict[ResourceClass, Positive], Field(max_length=32)] = Field(default={})
    required_traits: Traits = frozenset()
    forbidden_traits: Traits = frozenset()
    any_traits: Traits = frozenset()
    availability_zone: Label | None = None
    aggregates: Names = frozenset()
    forbidden_aggregates: Names = frozenset()
    any_aggregates: Names = frozenset()
    host: Label | None = None
    excluded_hosts: Annotated[frozenset[Label], Field(max_length=1000)] = frozenset()
    hints: Annotated[dict[Label, Any], Field(max_length=64)] = Field(default={})
    extra_specs: Properties = Field(default={})
    flavor_name: Label | None = None
    image_id: Label | None = None
    image_properties: Properties = Field(default={})


class Workload(Member):
    """Each of `members` takes the fields that it does not set from beside them."""

    members: Annotated[list[Member], Field(min_length=1)] | None = None
    pack_by: Label | None = None
    spread_by: Label | None = None
    spread_limit: Positive | None = None
    project_id: Label | None = None  # For a launcher that acts for another project.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.members and self.count != 1:
            raise Invalid("count: with members, each of those has its own count.")
        if len(self.members or ()) > MAX_KINDS:
            raise Invalid(f"members: a gang may have at most {MAX_KINDS} kinds. Give equal members a count.")
        if sum(member.count for member in self.members or ()) > MAX_MEMBERS:
            raise Invalid(f"members: a gang may have at most {MAX_MEMBERS}.")
        if self.spread_limit and not self.spread_by:
            raise Invalid("spread_limit: this needs spread_by.")
        if self.pack_by and self.pack_by in (self.spread_by, self.spread_by and "host"):
            raise Invalid(f"spread_by: a gang in one {self.pack_by} cannot be spread over {self.spread_by}.")
        return self

    def gang(self, enabled: Enabled, project_id: str | None, conn: sa.Connection, catalog: Catalog) -> Gang:
        requests = []
        for number, member in enumerate(self.members or [self]):
            own = {name: getattr(member, name) for name in member.model_fields_set}
            whole = self.model_copy(update=own) if self.members else self
            try:
                requests.append(_request(whole, enabled, project_id, conn, catalog))
            except Invalid as error:
                raise Invalid(
                    f"members.{number}.{error.message}" if self.members else error.message
                ) from None
        return Gang(
            requests=tuple(requests),
            pack_by=self.pack_by,
            spread_by=self.spread_by,
            spread_limit=self.spread_limit,
        )


class ScheduleRequest(Workload):
    dry_run: bool = False
    idempotency_key: Label | None = None
    consumer_type: Annotated[str, Field(pattern=r"^[A-Z0-9_]{1,255}$")] | None = None


class Claimed(Output):
    resources: dict[str, int]


class Device(Output):
    provider_uuid: str
    address: str | None
    paired_with: str | None  # For a NIC: the provider of the device that it serves.


class Placement(Output):
    consumer_uuid: str | None  # None in a dry run.
    member: str | None
    host: str
    availability_zone: str
    allocations: dict[str, Claimed]
    devices: list[Device]
    scores: dict[str, float]


class Schedule(Output):
    placements: list[Placement]
    explanation: Explanation


def _request(
    member: Member, enabled: Enabled, project_id: str | None, conn: sa.Connection, catalog: Catalog
) -> Request:
    resources, required, forbidden = member.resources, member.required_traits, member.forbidden_traits
    if member.extra_specs:
        wants = spec_keys.parse(member.extra_specs, "extra_specs")
        for key in wants.other_keys:
            if key.startswith(("accel:", "pci_passthrough:")) and key not in keys.VALUES:
                raise Invalid(
                    f"extra_specs.{key}: here, devices are asked for as resources, such as PGPU."
                    + did_you_mean(key, keys.VALUES)
                )
        resources = {name: amount for name, amount in (resources | wants.resources).items() if amount}
        required, forbidden = required | wants.traits.required, forbidden | wants.traits.forbidden
    if member.image_properties:
        traits = {key: value for key, value in member.image_properties.items() if key.startswith("trait:")}
        asked = spec_keys.parse(traits, "image_properties").traits
        required, forbidden = required | asked.required, forbidden | asked.forbidden
    if not resources:
        raise Invalid('resources: this field is required, as in {"VCPU": 2}.')
    if both := required & forbidden:
        raise Invalid(f"forbidden_traits: {min(both)} is also required.")
    fields = ("aggregates", "forbidden_aggregates", "any_aggregates")
    request = Request(
        resources=resources,
        traits=_labels(required, forbidden, member.any_traits),
        aggregates=_labels(*(_uuids(catalog, getattr(member, field), field) for field in fields)),
        zone=member.availability_zone,
        is_server=False,
        project_id=project_id,
        **{name: getattr(member, name) for name in _AS_GIVEN},
    )
    wishes = keys.read(member.extra_specs, "extra_specs")
    try:
        request = keys.applied(request, wishes)
    except Invalid as error:
        raise Invalid(f"extra_specs.{error.message}") from None
    request = guest_only.left_out(request, catalog.custom_traits.__contains__)
    return enabled.with_hints(conn, request, member.hints)


_AS_GIVEN = (
    "name",
    "count",
    "host",
    "excluded_hosts",
    "extra_specs",
    "flavor_name",
    "image_id",
    "image_properties",
)


def _labels(required: frozenset[str], forbidden: frozenset[str], any_of: frozenset[str]) -> Labels:
    if not (required or forbidden or any_of):
        return ANY
    return Labels(required=required, forbidden=forbidden, any_of=(any_of,) if any_of else ())


def _uuids(catalog: Catalog, idents: Iterable[str], field: str) -> frozenset[str]:
    found = set()
    for ident in idents:
        if not (uuid := catalog.named.get(ident) or as_uuid(ident)):
            raise Invalid(f"{field}: there is no aggregate {ident}.{did_you_mean(ident, catalog.named)}")
        found.add(uuid)
    return frozenset(found)
