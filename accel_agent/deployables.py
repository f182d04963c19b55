"""Deployables: the units that devices offer, each read with its device, its provider and its holder."""

from collections.abc import Collection, Mapping
from enum import StrEnum

import sqlalchemy as sa

from accel_agent.tables import attachments, attributes, deployables, devices
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from rackwright_common.http.models import is_row_id
from scheduler.ledger import providers
from scheduler.tables import allocations, hosts
from scheduler.tables import providers as provider_table


class Stage(StrEnum):
    """Of a unit's attachment."""

    PREPARING = "preparing"
    READY = "ready"
    LEAVING = "leaving"


_CLAIMANT = (
    sa.select(sa.func.min(allocations.c.consumer_uuid))
    .where(allocations.c.provider_uuid == deployables.c.provider_uuid)
    .scalar_subquery()
)
_USER = sa.case((attachments.c.stage != Stage.LEAVING, attachments.c.instance_uuid))
_DEVICE = "host_uuid", "type", "vendor_id", "product_id", "route", "serial", "facts"
_ALL = (
    sa.select(
        deployables,
        *(devices.c[name] for name in (*_DEVICE, "disabled", "missing", "quarantine")),
        devices.c.address.label("card_address"),
        hosts.c.name.label("hostname"),
        provider_table.c.name,
        provider_table.c.position,
        provider_table.c.spent,
        *(
            attachments.c[name]
            for name in ("instance_uuid", "purpose", "image_uuid", "stage", "version", "error")
        ),
        _CLAIMANT.label("claimant"),
        sa.func.coalesce(_CLAIMANT, _USER).label("holder"),
        sa.func.coalesce(_CLAIMANT, attachments.c.provider_uuid).is_not(None).label("is_held"),
    )
    .select_from(deployables)
    .join(devices)
    .join(hosts, hosts.c.uuid == devices.c.host_uuid)
    .join(provider_table, provider_table.c.uuid == deployables.c.provider_uuid)
    .outerjoin(attachments, attachments.c.provider_uuid == deployables.c.provider_uuid)
)
_IN_ORDER = _ALL.order_by(deployables.c.id)
_ON_HOST = _IN_ORDER.where(devices.c.host_uuid == sa.bindparam("host"))
_OF_PROVIDERS = _IN_ORDER.where(deployables.c.provider_uuid.in_(sa.bindparam("providers", expanding=True)))
_UPDATE = deployables.update().where(deployables.c.id == sa.bindparam("unit"))
FILTERS = {
    "uuid": deployables.c.uuid,
    "name": provider_table.c.name,
    "rp_uuid": deployables.c.provider_uuid,
    "bitstream_id": deployables.c.bitstream_id,
    "device_id": sa.cast(deployables.c.device_id, sa.String),
    "hostname": hosts.c.name,
}


def get(conn: sa.Connection, ident: str, *, by_id_too: bool = False) -> Row:
    is_id = by_id_too and is_row_id(ident)
    if unit := conn.execute(
        _ALL.where(deployables.c.id == int(ident) if is_id else deployables.c.uuid == ident)
    ).first():
        return unit
    raise NotFound(f"Deployable {ident[:80]} could not be found.")


def page(conn: sa.Connection, window: pages.Window, equal_to: Mapping[str, str]) -> pages.Page:
    query = _ALL.where(*(FILTERS[name] == value for name, value in equal_to.items()))
    return pages.fetch(conn, query, window, deployables.c.uuid)


def on_host(conn: sa.Connection, host_uuid: str) -> list[Row]:
    return list(conn.execute(_ON_HOST, {"host": host_uuid}))


def of_devices(conn: sa.Connection, device_ids: Collection[int]) -> list[Row]:
    return list(conn.execute(_IN_ORDER.where(deployables.c.device_id.in_(device_ids))))


def of_providers(conn: sa.Connection, provider_uuids: Collection[str]) -> dict[str, Row]:
    rows = conn.execute(_OF_PROVIDERS, {"providers": list(provider_uuids)})
    return {unit.provider_uuid: unit for unit in rows}


def retired_and_free(conn: sa.Connection) -> list[Row]:
    return [unit for unit in conn.execute(_ALL.where(deployables.c.retired)) if not unit.is_held]


def spent(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(_ALL.where(provider_table.c.spent)))


def census(conn: sa.Connection) -> list[Row]:
    """How many units there are of each model, in each condition."""
    return _counted(conn, sa.true())


def census_by_host(conn: sa.Connection, host_uuid: str | None) -> list[Row]:
    return _counted(conn, devices.c.host_uuid == host_uuid if host_uuid else sa.true(), "host_uuid")


def models(conn: sa.Connection, host_uuid: str | None) -> dict[str, tuple[str, str | None]]:
    """For each vendor and product id of a GPU: its name, and the trait that asks for it."""
    first = sa.select(sa.func.min(deployables.c.id)).join(devices).where(devices.c.type == "GPU")
    first = first.where(devices.c.host_uuid == host_uuid) if host_uuid else first
    samples = conn.scalars(first.group_by(devices.c.vendor_id, devices.c.product_id)).all()
    found = {}
    for unit in conn.execute(_ALL.where(deployables.c.id.in_(samples))):
        trait = next((each for each in unit.traits if each.endswith(f"_{unit.product_id.upper()}")), None)
        ids = f"{unit.vendor_id}:{unit.product_id}"
        found[ids] = unit.facts.get("model") or ids, trait
    return found


def _counted(conn: sa.Connection, which: sa.ColumnElement[bool], *by: str) -> list[Row]:
    units = _ALL.where(~deployables.c.retired, which).subquery()
    each = sa.select(
        *(units.c[name] for name in ("type", "vendor_id", "product_id", "resource_class", *by, "missing")),
        units.c.quarantine.is_not(None).label("quarantined"),
        units.c.holder.is_not(None).label("held"),
        units.c.unavailable.is_not(None).label("off"),
    ).subquery()
    return list(conn.execute(sa.select(each, sa.func.count().label("units")).group_by(*each.c)))


def change(conn: sa.Connection, unit: Row, **values: object) -> None:
    conn.execute(deployables.update().filter_by(id=unit.id).values(updated_at=clock.now(conn), **values))


def set_unavailable(conn: sa.Connection, reasons: Mapping[int, str | None]) -> None:
    if reasons:
        now = clock.now(conn)
        conn.execute(
            _UPDATE, [{"unit": id_, "unavailable": why, "updated_at": now} for id_, why in reasons.items()]
        )


def delete(conn: sa.Connection, unit: Row) -> None:
    conn.execute(attachments.delete().filter_by(provider_uuid=unit.provider_uuid))
    conn.execute(attributes.delete().filter_by(deployable_id=unit.id))
    conn.execute(deployables.delete().filter_by(id=unit.id))
    providers.delete(conn, providers.get(conn, unit.provider_uuid))
