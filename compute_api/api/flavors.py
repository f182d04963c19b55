"""Flavors and their extra specs."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from compute_api import flavors
from rackwright_common.auth.rules import ADMIN, READER, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Amount, Input, Label, Link, Output, Paged, Positive, SpecValue
from rackwright_common.http.routes import Reply, Routes
from rackwright_common.http.versions import Since

READ = Rule("compute:flavors:get", READER, "See public flavors.")
READ_PRIVATE = Rule("compute:flavors:get_private", SITE_READER, "See and use flavors that are not public.")
MANAGE = Rule("compute:flavors:manage", ADMIN, "Create and delete flavors, and set their extra specs.")
routes = Routes()


def _none_for_either(text: Any) -> Any:
    return None if str(text).lower() == "none" else text


class NewFlavor(Input):
    name: Label
    id: (
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_-][A-Za-z0-9._-]{0,63}$", coerce_numbers_to_str=True)]
        | None
    ) = None
    vcpus: Positive
    ram: Positive
    disk: Amount
    ephemeral: Amount = Field(default=0, alias="OS-FLV-EXT-DATA:ephemeral")
    swap: Amount = 0
    rxtx_factor: float = Field(default=1.0, ge=1, le=1)  # Clients send it; it never had an effect on KVM.
    is_public: bool = Field(default=True, alias="os-flavor-access:is_public")
    description: Annotated[Annotated[str, Field(max_length=65535)] | None, Since(2, 55)] = None


class NewFlavorBody(Input):
    flavor: NewFlavor


class FlavorChange(Input):
    description: Annotated[Annotated[str, Field(max_length=65535)] | None, Since(2, 55)]


class FlavorChangeBody(Input):
    flavor: FlavorChange


class FlavorQuery(Paged):
    is_public: Annotated[bool | None, BeforeValidator(_none_for_either)] = True
    min_ram: Amount = Field(default=0, alias="minRam")
    min_disk: Amount = Field(default=0, alias="minDisk")


class ExtraSpecs(Input):
    extra_specs: dict[Label, SpecValue]


class Flavor(Output):
    id: str
    name: str
    description: Annotated[str | None, Since(2, 55)]
    vcpus: int
    ram: int
    disk: int
    ephemeral: int = Field(serialization_alias="OS-FLV-EXT-DATA:ephemeral")
    swap: int
    rxtx_factor: float = 1.0
    is_public: bool = Field(serialization_alias="os-flavor-access:is_public")
    disabled: bool = Field(default=False, serialization_alias="OS-FLV-DISABLED:disabled")
    extra_specs: Annotated[dict[str, str], Since(2, 61)]
    links: list[Link]


class OneFlavor(Output):
    flavor: Flavor


class FlavorList(Output):
    flavors: list[Flavor]
    flavors_links: list[Link] = Field(exclude_if=lambda links: not links)


@routes.get("/v2.1/flavors", READ, also=(READ_PRIVATE,))
def list_flavors(call: Call, query: FlavorQuery) -> Reply[FlavorList]:
    details = dict.fromkeys(Flavor.model_fields.keys() - {"id", "name", "description", "links"}, True)
    return Reply(list_flavors_in_detail(call, query), exclude={"flavors": {"__all__": details}})


@routes.get("/v2.1/flavors/detail", READ, also=(READ_PRIVATE,))
def list_flavors_in_detail(call: Call, query: FlavorQuery) -> FlavorList:
    is_public = query.is_public if call.allows(READ_PRIVATE) else True
    with call.db.read() as conn:
        page = flavors.page(
            conn, call.window(query), is_public=is_public, min_ram=query.min_ram, min_disk=query.min_disk
        )
    return FlavorList(flavors=[_view(call, row) for row in page.rows], flavors_links=call.next_links(page))


@routes.post("/v2.1/flavors", MANAGE)
def create_flavor(call: Call, body: NewFlavorBody) -> OneFlavor:
    with call.db.write() as conn:
        flavor = flavors.create(conn, body.flavor.id, body.flavor.model_dump(exclude={"id", "rxtx_factor"}))
    return OneFlavor(flavor=_view(call, flavor))


@routes.get("/v2.1/flavors/<flavor_id>", READ, also=(READ_PRIVATE,))
def show_flavor(call: Call, flavor_id: str) -> OneFlavor:
    with call.db.read() as conn:
        return OneFlavor(
            flavor=_view(call, flavors.get(conn, flavor_id, private_too=call.allows(READ_PRIVATE)))
        )


@routes.put("/v2.1/flavors/<flavor_id>", MANAGE)
def update_flavor(call: Call, flavor_id: str, body: FlavorChangeBody) -> OneFlavor:
    with call.db.write() as conn:
        flavors.describe(conn, flavors.get(conn, flavor_id, lock=True), body.flavor.description)
        return OneFlavor(flavor=_view(call, flavors.get(conn, flavor_id)))


@routes.delete("/v2.1/flavors/<flavor_id>", MANAGE, status=202)
def delete_flavor(call: Call, flavor_id: str) -> None:
    with call.db.write() as conn:
        flavors.delete(conn, flavors.get(conn, flavor_id, lock=True))


@routes.get("/v2.1/flavors/<flavor_id>/os-extra_specs", READ, also=(READ_PRIVATE,))
def list_extra_specs(call: Call, flavor_id: str) -> ExtraSpecs:
    return ExtraSpecs(extra_specs=show_flavor(call, flavor_id).flavor.extra_specs)


@routes.post("/v2.1/flavors/<flavor_id>/os-extra_specs", MANAGE)
def set_extra_specs(call: Call, flavor_id: str, body: ExtraSpecs) -> ExtraSpecs:
    with call.db.write() as conn:
        flavor = flavors.get(conn, flavor_id, lock=True)
        flavors.set_extra_specs(conn, flavor, flavor.extra_specs | body.extra_specs)
    return body


@routes.delete("/v2.1/flavors/<flavor_id>/os-extra_specs/<path:key>", MANAGE)
def delete_extra_spec(call: Call, flavor_id: str, key: str) -> None:
    with call.db.write() as conn:
        flavor = flavors.get(conn, flavor_id, lock=True)
        if key not in flavor.extra_specs:
            raise NotFound(f"The flavor {flavor.name} has no extra spec {key}.")
        flavors.set_extra_specs(
            conn, flavor, {name: value for name, value in flavor.extra_specs.items() if name != key}
        )


def _view(call: Call, flavor: Row) -> Flavor:
    links = call.links(f"/v2.1/flavors/{flavor.flavor_id}")
    return Flavor.model_validate({**flavor._asdict(), "id": flavor.flavor_id, "links": links})
