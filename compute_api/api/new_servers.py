"""Creating servers."""

import base64
import binascii
from typing import Annotated, Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field

from compute_api import creation, flavors, guests, key_pairs
from compute_api.api.flavors import READ_PRIVATE
from compute_api.api.server_models import HOST_FIELDS, Metadata, OneServer, view
from compute_api.api.server_rules import CHOOSE_HOST, CREATE, GO_FIRST
from compute_api.guests import Guest
from inventory_api import images
from inventory_api.api.images import READ_ALL as READ_ANY_IMAGE
from rackwright_common import durations
from rackwright_common.auth.rules import PROJECT_MEMBER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import (
    MAX_INT,
    Amount,
    Input,
    Label,
    LenientInput,
    Positive,
    ShortText,
    UuidText,
)
from rackwright_common.http.routes import Reply, Routes
from rackwright_common.http.versions import Since
from scheduler import aggregates, hosts
from scheduler.plugins.enabled import Enabled

LEASE_HERE = Rule(
    "compute:leases:create", PROJECT_MEMBER, "Take a lease on a host by its uuid, as 'rackwright run' does."
)
_MOST_AT_ONCE = 1000
routes = Routes()


def _only(value: Any) -> Any:
    """Clients send each hint as a list."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _base64(text: str) -> str:
    try:
        return base64.b64encode(base64.b64decode("".join(text.split()), validate=True)).decode()
    except (binascii.Error, ValueError):
        raise ValueError("this is not base64") from None


def _no_network(value: Any) -> Any:
    if isinstance(value, list) and value:
        raise ValueError("there are no networks to choose from. A guest's NIC joins [libvirt] bridge")
    return value or "auto"


Seconds = Annotated[
    int, BeforeValidator(lambda value: durations.seconds(str(_only(value)))), Field(le=MAX_INT)
]
Count = Annotated[int, Field(ge=1, le=_MOST_AT_ONCE)]


class BootImage(Input):
    """Clients always describe the image once more as a block device."""

    uuid: str
    boot_index: Literal[0, "0"]
    source_type: Literal["image"]
    destination_type: Literal["local"]
    delete_on_termination: bool = True


def _none(items: list[object]) -> list[object]:
    if items:
        raise ValueError("this is not supported, and must be empty")
    return items


class NewServer(Input):
    name: Label
    image_ref: Label = Field(alias="imageRef")
    flavor_ref: Label = Field(alias="flavorRef", coerce_numbers_to_str=True)
    availability_zone: Label | None = None
    host: Annotated[Label | None, Since(2, 74)] = None
    hypervisor_hostname: Annotated[Label | None, Since(2, 74)] = None
    description: Annotated[ShortText | None, Since(2, 19)] = None
    metadata: Metadata = Field(default={})
    networks: Annotated[Literal["auto", "none"], BeforeValidator(_no_network)] = "auto"
    block_device_mapping_v2: list[BootImage] = Field(default=[], max_length=1)
    min_count: Count = 1
    max_count: Count | None = None
    key_name: Label | None = None
    user_data: Annotated[str, Field(max_length=65535), AfterValidator(_base64)] | None = None
    config_drive: bool = True  # A guest always has one.
    # There are none of these, but Ansible always sends the lists.
    tags: Annotated[list[object], AfterValidator(_none)] = Field(default=[])
    security_groups: Annotated[list[object], AfterValidator(_none)] = Field(default=[])


class Hints(LenientInput, extra="allow"):
    """All others are for the scheduler's filters."""

    wait: Seconds = 0
    priority: Annotated[int, BeforeValidator(_only), Field(ge=-1000, le=1000)] = 0
    expires: Annotated[Seconds, Field(ge=1)] | None = None


class NewServerBody(Input):
    server: NewServer
    hints: Hints = Field(
        default_factory=Hints,
        validation_alias=AliasChoices("os:scheduler_hints", "OS-SCH-HNT:scheduler_hints"),
    )


class NewLease(Input):
    name: Label
    host_uuid: UuidText
    flavor: Label | None = None  # Its id or name, in place of the next three.
    gpus: Amount = 0
    vcpus: Positive = 1
    memory_mb: Positive = 1024
    hints: Hints = Field(default_factory=Hints)


@routes.post("/v2.1/servers", CREATE, status=202, also=(CHOOSE_HOST, GO_FIRST, READ_PRIVATE, READ_ANY_IMAGE))
def create_server(call: Call, body: NewServerBody) -> Reply[OneServer]:
    new = body.server
    call.own_project("A server")
    if (most := new.max_count or new.min_count) < new.min_count:
        raise Invalid("server.min_count: this must not be more than max_count.")
    fields = {
        "name": new.name,
        "description": new.description,
        "properties": new.metadata,
        "key_name": new.key_name,
    }
    try:
        guest = _guest(call, new)
        with call.db.write() as conn:
            flavor = flavor_named(conn, call, new.flavor_ref)
            draft = _Draft(fields, guests.sized(flavor, guest.image) if guest else flavor, guest)
            server = _create(
                conn, call, draft, _destination(conn, call, new), body.hints, (new.min_count, most)
            )
    except NotFound as error:  # The URL was right, so this is no 404.
        raise Invalid(error.message) from None
    return _reply(call, server)


@routes.post("/v2.1/leases", LEASE_HERE, status=202, native=True, also=(GO_FIRST, READ_PRIVATE))
def create_lease(call: Call, body: NewLease) -> Reply[OneServer]:
    call.own_project("A lease")
    if body.flavor and body.model_fields_set & {"gpus", "vcpus", "memory_mb"}:
        raise Invalid("flavor: give a flavor or sizes, not both.")
    with call.db.write() as conn:
        if (host := hosts.find(conn, body.host_uuid)) is None:
            raise Invalid("host_uuid: no such host has joined this site.")
        if body.flavor:
            flavor = flavors.named(conn, body.flavor, private_too=call.allows(READ_PRIVATE))._asdict()
        else:
            flavor = flavors.made_to_measure(body.gpus, body.vcpus, body.memory_mb)
        draft = _Draft({"name": body.name, "properties": {}}, flavor, None)
        return _reply(call, _create(conn, call, draft, {"host": host.name}, body.hints, (1, 1)))


def flavor_named(conn: sa.Connection, call: Call, reference: str) -> dict[str, Any]:
    """A server's own copy of it."""
    try:
        return flavors.get(conn, _last_part(reference), private_too=call.allows(READ_PRIVATE))._asdict()
    except NotFound as error:
        raise Invalid(error.message) from None


class _Draft(NamedTuple):
    fields: dict[str, Any]
    flavor: dict[str, Any]
    guest: Guest | None


def _create(
    conn: sa.Connection,
    call: Call,
    draft: _Draft,
    where: dict[str, Any],
    hints: Hints,
    counts: tuple[int, int],
) -> Row:
    if hints.priority > 0:
        call.require(GO_FIRST)
    if len(others := hints.model_extra or {}) > 64:
        raise Invalid("hints: a request may have at most 64.")
    image = draft.guest.image if draft.guest else {"id": images.LEASE.id, "properties": {}}
    own = {
        "project_id": call.caller.project_id,
        "image_id": image["id"],
        "image_properties": image["properties"],
    }
    request = flavors.request_for(conn, draft.flavor, is_guest=draft.guest is not None)
    request = call.runtime.part(Enabled).with_hints(conn, request.model_copy(update=where | own), others)
    terms = creation.Terms(*counts, hints.wait, hints.priority, hints.expires)
    order = creation.Order(draft.fields, draft.flavor, request, terms, draft.guest)
    return creation.create(conn, call.conf, call.caller, order)


def _reply(call: Call, server: Row) -> Reply[OneServer]:
    shown = view(call, server)
    return Reply(OneServer(server=shown), {"Location": shown.links[0].href}, exclude={"server": HOST_FIELDS})


def _guest(call: Call, new: NewServer) -> Guest | None:
    if (ident := _last_part(new.image_ref)) in (images.LEASE.name, images.LEASE.id):
        for name in ("key_name", "user_data"):
            if getattr(new, name):
                raise Invalid(f"server.{name}: a lease starts no guest, so nothing would read this.")
        return None
    with call.db.read() as conn:
        image = images.get(conn, ident, call.project_unless(READ_ANY_IMAGE))
        key = (
            key_pairs.get(conn, call.caller.user_id or "", new.key_name).public_key if new.key_name else None
        )
    if (has_nic := new.networks != "none") and not call.conf.libvirt.bridge:
        raise Invalid(
            "server.networks: a guest needs [libvirt] bridge to be set on the server. "
            "Or ask for one with no NIC: --no-network."
        )
    sealed = call.runtime.vault.seal(new.user_data) if new.user_data else None
    return Guest(guests.checked_image(call.runtime, image), key, sealed, has_nic)


def _last_part(reference: str) -> str:
    """A reference is an id, or a URL that ends in one."""
    return reference.rstrip("/").rpartition("/")[2]


def _destination(conn: sa.Connection, call: Call, new: NewServer) -> dict[str, Any]:
    zone, *in_zone = (new.availability_zone or "").split(":")
    if zone and zone not in (known := aggregates.zone_names(conn, call.conf.default_availability_zone)):
        raise Invalid(
            f"server.availability_zone: there is no zone {zone}. The zones are {', '.join(sorted(known))}."
        )
    if named := set(filter(None, (new.host, new.hypervisor_hostname, *in_zone))):
        call.require(CHOOSE_HOST)
    if len(named) > 1:
        raise Invalid(f"server.host: the request names several hosts: {', '.join(sorted(named))}.")
    return {"zone": zone or None, "host": hosts.get(conn, named.pop()).name if named else None}
