"""Resource providers and their trees. A host is a root; each of its devices is a child."""

import uuid
from collections import defaultdict
from collections.abc import Collection
from enum import StrEnum

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound
from scheduler.ledger import groups, stamps
from scheduler.tables import (
    allocations,
    consumers,
    inventories,
    provider_aggregates,
    provider_traits,
    providers,
    root_stamps,
)

_BY_UUID = sa.select(providers).where(providers.c.uuid == sa.bindparam("provider"))
_RAISE = (
    providers.update()
    .where(providers.c.uuid == sa.bindparam("provider"))
    .values(generation=providers.c.generation + sa.literal_column("1"))
)


class Keeper(StrEnum):
    """What a provider stands for, if Rackwright made it and keeps it up to date."""

    HOST = "host"
    DEVICE = "device"
    NODE = "node"


def find(conn: sa.Connection, provider_uuid: str) -> Row | None:
    return conn.execute(_BY_UUID, {"provider": provider_uuid}).first()


def get(conn: sa.Connection, provider_uuid: str, purpose: str = "") -> Row:
    if row := find(conn, provider_uuid):
        return row
    raise NotFound(f"No resource provider with uuid {provider_uuid[:80]} found{purpose}.")


def find_root_named(conn: sa.Connection, name: str) -> Row | None:
    return conn.execute(sa.select(providers).filter_by(name=name, parent_uuid=None)).first()


def names_in_use(conn: sa.Connection, names: Collection[str]) -> set[str]:
    return set(conn.scalars(sa.select(providers.c.name).where(providers.c.name.in_(names))) if names else ())


def locked(conn: sa.Connection, provider_uuid: str, generation: int | None = None) -> Row:
    """The provider, under the ledger's lock, provided that it is at the generation that the caller saw."""
    stamps.lock(conn)
    provider = get(conn, provider_uuid)
    if generation not in (None, provider.generation):
        raise Conflict(
            f"There is a resource provider generation conflict on {provider.name} "
            f"(actual: {provider.generation}, given: {generation}). "
            "Resource provider's generation already changed. Please update the generation and try again.",
            code="concurrent_update",
        )
    return provider


def create(
    conn: sa.Connection,
    name: str,
    *,
    parent_uuid: str | None = None,
    given_uuid: str | None = None,
    keeper: Keeper | None = None,
) -> str:
    stamps.lock(conn)
    new = given_uuid or str(uuid.uuid4())
    if parent_uuid == new:
        raise Invalid("The parent provider UUID cannot be same as UUID.")
    _check_unused(conn, name, given_uuid)
    root = _parent(conn, parent_uuid).root_uuid if parent_uuid else new
    place = {"parent_uuid": parent_uuid, "root_uuid": root, "keeper": keeper}
    conn.execute(providers.insert(), {"uuid": new, "name": name, "generation": 0, **place})
    (stamps.mark_revised if parent_uuid else stamps.mark_new)(conn, root)
    return new


def rename(conn: sa.Connection, provider: Row, name: str) -> None:
    if name != provider.name:
        refuse_if_kept(provider, "renamed")
        _check_unused(conn, name, None)
        conn.execute(providers.update().filter_by(uuid=provider.uuid).values(name=name))
        stamps.mark_revised(conn, provider.root_uuid)


def move(conn: sa.Connection, provider: Row, parent_uuid: str | None) -> None:
    """With all that is below it. A parent of None makes it a root."""
    refuse_if_kept(provider, "moved")
    root = _parent(conn, parent_uuid).root_uuid if parent_uuid else provider.uuid
    moving = _subtree(conn, provider)
    if parent_uuid in moving:
        raise Invalid(
            "That parent is the provider or lies below it: creating loop in the provider tree is not allowed."
        )
    conn.execute(providers.update().filter_by(uuid=provider.uuid).values(parent_uuid=parent_uuid))
    if root != provider.root_uuid:
        conn.execute(providers.update().where(providers.c.uuid.in_(moving)).values(root_uuid=root))
        stamps.mark_new(conn, root)
        _rehouse_consumers(conn, provider.root_uuid, root)
    stamps.mark_revised(conn, provider.root_uuid)


def delete(conn: sa.Connection, provider: Row) -> None:
    children = sa.select(providers.c.name).filter_by(root_uuid=provider.root_uuid, parent_uuid=provider.uuid)
    if conn.execute(children.limit(1)).first():
        raise Conflict(
            f"Unable to delete parent resource provider {provider.uuid}: It has child resource providers.",
            code="resource_provider.cannot_delete_parent",
        )
    if conn.execute(sa.select(allocations).filter_by(provider_uuid=provider.uuid).limit(1)).first():
        raise Conflict(
            f"Unable to delete resource provider {provider.uuid}: Resource provider has allocations.",
            code="resource_provider.inuse",
        )
    for table in (inventories, provider_traits, provider_aggregates):
        conn.execute(table.delete().filter_by(provider_uuid=provider.uuid))
    conn.execute(providers.delete().filter_by(uuid=provider.uuid))
    stamps.mark_revised(conn, provider.root_uuid)


def delete_tree(conn: sa.Connection, provider: Row) -> None:
    for each in reversed(_subtree(conn, provider)):
        delete(conn, get(conn, each))


def refuse_if_kept(provider: Row, what: str) -> None:
    if provider.keeper:
        raise Conflict(
            f"The provider {provider.name} stands for a {provider.keeper} and follows it, "
            f"so it cannot be {what} here.",
            code="resource_provider.kept",
        )


def raise_generation(conn: sa.Connection, provider_uuids: Collection[str]) -> None:
    if provider_uuids:
        conn.execute(_RAISE, [{"provider": each} for each in provider_uuids])


def mark_changed(conn: sa.Connection, provider_uuid: str) -> None:
    raise_generation(conn, [provider_uuid])
    stamps.mark_revised(conn, get(conn, provider_uuid).root_uuid)


def _check_unused(conn: sa.Connection, name: str, given_uuid: str | None) -> None:
    if given_uuid and find(conn, given_uuid):
        raise Conflict(
            f"Conflicting resource provider uuid: {given_uuid} already exists.", code="duplicate_name"
        )
    if conn.execute(sa.select(providers.c.id).filter_by(name=name)).first():
        raise Conflict(f"Conflicting resource provider name: {name} already exists.", code="duplicate_name")


def _parent(conn: sa.Connection, parent_uuid: str) -> Row:
    if not (parent := find(conn, parent_uuid)):
        raise Invalid(f"The parent provider UUID does not exist: {parent_uuid}.")
    if parent.keeper == Keeper.NODE:  # It leaves the ledger whenever the node is not free.
        refuse_if_kept(parent, "given children")
    return parent


def _subtree(conn: sa.Connection, provider: Row) -> list[str]:
    children = defaultdict(list)
    for row in conn.execute(sa.select(providers).filter_by(root_uuid=provider.root_uuid)):
        children[row.parent_uuid].append(row.uuid)
    found = [provider.uuid]
    for each in found:
        found.extend(children[each])
    return found


def _rehouse_consumers(conn: sa.Connection, old_root: str, new_root: str) -> None:
    """Those that hold nothing in their old tree any more now run on the new one."""
    left = sa.select(allocations).join(providers).filter_by(root_uuid=old_root)
    gone = ~left.where(allocations.c.consumer_uuid == consumers.c.uuid).exists()
    conn.execute(consumers.update().filter_by(host_uuid=old_root).where(gone).values(host_uuid=new_root))
    groups.require_intact(
        conn, conn.scalars(sa.select(consumers.c.group_uuid).filter_by(host_uuid=new_root)).all()
    )
    for root in (old_root, new_root):
        housed = sa.select(sa.func.count()).select_from(consumers).filter_by(host_uuid=root)
        counts = {"consumers": conn.scalar(housed), "building": conn.scalar(housed.filter_by(building=True))}
        conn.execute(root_stamps.update().filter_by(root_uuid=root).values(counts))
