"""Flavors, and what one asks of the scheduler."""

import uuid
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from accel_agent import bindings, images, profiles
from accel_agent.pci.bitstreams import PROGRAMMABLE
from accel_agent.pci.guards import PASSTHROUGH
from compute_api.tables import flavors
from rackwright_common import events
from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict
from rackwright_common.errors import Invalid, NotFound, did_you_mean
from scheduler import guest_only, spec_keys, vocabulary
from scheduler.closeness import keys
from scheduler.decisions import DeviceAsk, Labels, Request
from scheduler.ledger import names
from scheduler.plugins import extra_specs

PROFILE_KEY = "accel:device_profile"
_ACCEL_KEYS = (PROFILE_KEY, *keys.VALUES)
_MOST_SPECS = 128


def get(conn: sa.Connection, flavor_id: str, *, private_too: bool = True, lock: bool = False) -> Row:
    query = sa.select(flavors).where(flavors.c.flavor_id == flavor_id)
    flavor = conn.execute(query.with_for_update() if lock else query).first()
    if flavor and (flavor.is_public or private_too):
        return flavor
    raise NotFound(f"Flavor {flavor_id} could not be found.")


def named(conn: sa.Connection, ident: str, *, private_too: bool) -> Row:
    """By its id or its name."""
    seen = conn.execute(
        sa.select(flavors) if private_too else sa.select(flavors).where(flavors.c.is_public)
    ).all()
    known = {each.name: each for each in seen} | {each.flavor_id: each for each in seen}
    if ident not in known:
        raise Invalid(
            f"flavor: there is no flavor {ident}." + did_you_mean(ident, [each.name for each in seen])
        )
    return known[ident]


def made_to_measure(gpus: int, vcpus: int, ram: int) -> dict[str, Any]:
    """A server's copy of a flavor that was never stored."""
    sizes = {"vcpus": vcpus, "ram": ram, "disk": 0, "ephemeral": 0, "swap": 0}
    specs = {"resources:PGPU": str(gpus)} if gpus else {}
    return {"id": 0, "flavor_id": "custom", "name": "custom", "extra_specs": specs, **sizes}


def page(
    conn: sa.Connection, window: pages.Window, *, is_public: bool | None, min_ram: int, min_disk: int
) -> pages.Page:
    query = sa.select(flavors).where(flavors.c.ram >= min_ram, flavors.c.disk >= min_disk)
    if is_public is not None:
        query = query.where(flavors.c.is_public == is_public)
    return pages.fetch(conn, query, window, flavors.c.flavor_id)


def create(conn: sa.Connection, flavor_id: str | None, fields: Mapping[str, Any]) -> Row:
    flavor_id = flavor_id or str(uuid.uuid4())
    with or_conflict(f"A flavor named {fields['name']}, or with this id, already exists."):
        conn.execute(flavors.insert(), {**fields, "flavor_id": flavor_id, "extra_specs": {}})
    flavor = get(conn, flavor_id)
    _record(conn, flavor, "created", "Created.")
    return flavor


def delete(conn: sa.Connection, flavor: Row) -> None:
    conn.execute(flavors.delete().where(flavors.c.id == flavor.id))
    _record(conn, flavor, "deleted", "Deleted.")


def describe(conn: sa.Connection, flavor: Row, description: str | None) -> None:
    conn.execute(flavors.update().where(flavors.c.id == flavor.id).values(description=description))
    _record(conn, flavor, "changed", "Its description was changed.")


def set_extra_specs(conn: sa.Connection, flavor: Row, specs: Mapping[str, str]) -> None:
    """Replace them all. A mistake is refused now rather than when a server is created."""
    if len(specs) > _MOST_SPECS:
        raise Invalid(f"extra_specs: a flavor may have at most {_MOST_SPECS}.")
    extra_specs.validate(specs)
    for key in spec_keys.parse(specs, "extra_specs").other_keys:
        if key.startswith("pci_passthrough:") or key in vocabulary.STANDARD_CLASSES:
            raise Invalid(
                f"extra_specs.{key}: this would ask for nothing. "
                f"Use a key such as resources:PGPU, or {PROFILE_KEY}."
            )
        if key.startswith("accel") and key not in _ACCEL_KEYS:
            raise Invalid(f"extra_specs.{key}: this key is not supported." + did_you_mean(key, _ACCEL_KEYS))
    keys.read(specs, "extra_specs")
    conn.execute(flavors.update().where(flavors.c.id == flavor.id).values(extra_specs=dict(specs)))
    _record(
        conn,
        flavor,
        "changed",
        f"Its extra specs are now {', '.join(map('='.join, specs.items())) or 'empty'}.",
    )


def request_for(conn: sa.Connection, flavor: Mapping[str, Any], *, is_guest: bool) -> Request:
    """`flavor` is a server's copy. A guest's has `root_gb`."""
    name, given = flavor["name"], flavor["extra_specs"]
    wants = spec_keys.parse(given, "extra_specs")
    disk_gb = flavor.get("root_gb", flavor["disk"]) + flavor["ephemeral"] + -(-flavor["swap"] // 1024)
    amounts = {"VCPU": flavor["vcpus"], "MEMORY_MB": flavor["ram"], "DISK_GB": disk_gb} | wants.resources
    resources = {name: amount for name, amount in amounts.items() if amount}
    try:
        profile = profiles.get(conn, given[PROFILE_KEY]) if PROFILE_KEY in given else None
    except NotFound as error:
        raise Invalid(f"The flavor {name} has {PROFILE_KEY}. {error.message}") from None
    if not resources and not profile:
        raise Invalid(f"The flavor {name} asks for no resources at all.")
    devices = profiles.asks(profile.groups) if profile else ()
    specs = {key: given[key] for key in wants.other_keys}
    request = Request(
        resources=resources,
        devices=devices,
        traits=wants.traits,
        is_guest=is_guest,
        flavor_name=name,
        extra_specs=specs,
    )
    if profile and loads_images(request):
        images.of_profile(conn, profile.name)  # So that a missing image is not held against a host.
    wishes = (profiles.wishes(profile.groups) if profile else {}) | keys.read(specs, "extra_specs")
    request = keys.applied(request, wishes)
    if is_guest:
        return _passed_through(conn, request)
    return guest_only.left_out(request, lambda trait: not names.TRAITS.unknown(conn, [trait]))


def _passed_through(conn: sa.Connection, request: Request) -> Request:
    """A guest can have only those devices that their host's operator has given up."""
    plain = {name: count for name, count in request.resources.items() if bindings.counts_devices(conn, name)}
    asks = (*request.devices, *(DeviceAsk(resource_class=name, count=count) for name, count in plain.items()))
    devices = [dict(ask) | {"traits": _requiring(ask.traits, PASSTHROUGH)} for ask in asks]
    resources = {name: amount for name, amount in request.resources.items() if name not in plain}
    return Request.model_validate(dict(request) | {"resources": resources, "devices": devices})


def _requiring(traits: Labels, name: str) -> Labels:
    return Labels.model_validate(dict(traits) | {"required": traits.required | {name}})


def loads_images(request: Request) -> bool:
    return any(PROGRAMMABLE in ask.traits.required for ask in request.devices)


def _record(conn: sa.Connection, flavor: Row, action: str, message: str) -> None:
    events.record(conn, events.Subject("flavor", flavor.flavor_id[:64], flavor.name), action, message)
