"""Device profiles: named lists of what devices a workload needs."""

import uuid
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from accel_agent.pci.bitstreams import PROGRAMMABLE
from accel_agent.pci.settings import DEVICE_CLASSES
from accel_agent.tables import arqs, device_profiles
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict
from rackwright_common.errors import Conflict, Invalid, NotFound, did_you_mean
from scheduler import spec_keys
from scheduler.closeness import keys
from scheduler.decisions import DeviceAsk, Request
from scheduler.ledger import stamps
from scheduler.positions import Level

BITSTREAM, FUNCTION = "accel:bitstream_id", "accel:function_id"
_KEYS = (BITSTREAM, FUNCTION, *keys.VALUES)

Group = Mapping[str, str]


def is_device_class(name: str) -> bool:
    return name in DEVICE_CLASSES or name.startswith("CUSTOM_")


def asks(groups: Sequence[Group]) -> tuple[DeviceAsk, ...]:
    """Raises Invalid, naming the key, for a group that can never be met."""
    found = []
    for number, group in enumerate(groups):
        wants = spec_keys.parse(group, f"groups.{number}")
        _check_other_keys(group, wants.other_keys, f"groups.{number}")
        traits = wants.traits
        if BITSTREAM in group or FUNCTION in group:
            traits = traits.model_copy(update={"required": traits.required | {PROGRAMMABLE}})
        if not wants.resources or 0 in wants.resources.values():
            raise Invalid(
                f"groups.{number}: a group needs a key such as resources:PGPU, with a count of 1 or more."
            )
        for name, count in wants.resources.items():
            if not is_device_class(name):
                raise Invalid(
                    f"groups.{number}: {name} is not one of {', '.join(DEVICE_CLASSES)} or CUSTOM_*."
                )
            found.append(DeviceAsk(resource_class=name, count=count, traits=traits, group=number))
    return Request(devices=tuple(found)).devices


def wishes(groups: Sequence[Group]) -> dict[str, Level]:
    """How close the devices should be. It holds for the whole profile, whichever group says it."""
    found: dict[str, Level] = {}
    for number, group in enumerate(groups):
        for key, level in keys.read(group, f"groups.{number}").items():
            if found.setdefault(key, level) != level:
                raise Invalid(f"groups.{number}.{key}: an earlier group gives this another value.")
    return found


def _check_other_keys(group: Group, others: Sequence[str], field: str) -> None:
    for key in others:
        if key not in _KEYS:
            raise Invalid(
                f"{field}.{key[:80]}: a key starts with resources: or trait:, "
                f"or is one of {', '.join(_KEYS)}." + did_you_mean(key, _KEYS)
            )
        if not group[key].strip():
            raise Invalid(f"{field}.{key}: this needs a value.")
    if BITSTREAM in group and FUNCTION in group:
        raise Invalid(f"{field}: give {BITSTREAM} or {FUNCTION}, not both.")


def get(conn: sa.Connection, ident: str) -> Row:
    """By uuid or name."""
    which = sa.or_(device_profiles.c.uuid == ident, device_profiles.c.name == ident)
    if profile := conn.execute(sa.select(device_profiles).where(which)).first():
        return profile
    known = conn.scalars(sa.select(device_profiles.c.name))
    raise NotFound(f"There is no device profile {ident}." + did_you_mean(ident, known))


def listing(conn: sa.Connection, names: Sequence[str] | None) -> list[Row]:
    query = sa.select(device_profiles).order_by(device_profiles.c.id)
    return list(conn.execute(query.where(device_profiles.c.name.in_(names)) if names else query))


def create(
    conn: sa.Connection, name: str, groups: Sequence[Group], description: str | None, given_uuid: str | None
) -> Row:
    keys.applied(Request(devices=asks(groups)), wishes(groups))
    row = {
        "uuid": given_uuid or str(uuid.uuid4()),
        "name": name,
        "groups": groups,
        "description": description,
    }
    with or_conflict(f"A device profile named {name}, or with this uuid, already exists."):
        conn.execute(device_profiles.insert(), row | {"created_at": clock.now(conn)})
    profile = get(conn, str(row["uuid"]))
    events.record(conn, _subject(profile), "created", "Created.")
    return profile


def delete(conn: sa.Connection, ident: str) -> None:
    stamps.lock(conn)
    profile = get(conn, ident)
    if arq := conn.execute(sa.select(arqs).filter_by(device_profile_name=profile.name).limit(1)).first():
        user = f"the server {arq.instance_uuid}" if arq.instance_uuid else f"the request {arq.uuid}"
        raise Conflict(f"The device profile {profile.name} is in use, by {user} at least.")
    conn.execute(device_profiles.delete().where(device_profiles.c.id == profile.id))
    events.record(conn, _subject(profile), "deleted", "Deleted.")


def _subject(profile: Row) -> events.Subject:
    return events.Subject("device_profile", profile.uuid, profile.name)
