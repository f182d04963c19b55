"""Deployables' attributes: those that hosts report, and those that operators add."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Mapping

import sqlalchemy as sa

from accel_agent import deployables
from accel_agent.tables import attributes
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound
from scheduler.ledger import stamps

_MOST = 256  # On one deployable.
_AT_ONCE = 1000


def get(conn: sa.Connection, attribute_uuid: str) -> Row:
    if attribute := conn.execute(sa.select(attributes).filter_by(uuid=attribute_uuid)).first():
        return attribute
    raise NotFound(f"Attribute {attribute_uuid[:80]} could not be found.")


def page(conn: sa.Connection, window: pages.Window, **equal_to: object) -> pages.Page:
    """A value of None does not narrow the list."""
    given = {name: value for name, value in equal_to.items() if value is not None}
    return pages.fetch(conn, sa.select(attributes).filter_by(**given), window, attributes.c.uuid)


def of(conn: sa.Connection, deployable_ids: Collection[int]) -> dict[int, list[Row]]:
    found, ids = defaultdict(list), list(deployable_ids)
    for start in range(0, len(ids), _AT_ONCE):
        query = sa.select(attributes).where(attributes.c.deployable_id.in_(ids[start : start + _AT_ONCE]))
        for row in conn.execute(query.order_by(attributes.c.id)):
            found[row.deployable_id].append(row)
    return found


def create(conn: sa.Connection, deployable: str, key: str, value: str) -> Row:
    stamps.lock(conn)
    unit = deployables.get(conn, deployable, by_id_too=True)
    present = [row.name for row in of(conn, [unit.id])[unit.id]]
    if key in present or len(present) >= _MOST:
        raise Conflict(f"{unit.name} already has {key if key in present else f'{_MOST} attributes'}.")
    if key.startswith("trait"):
        raise Invalid(
            f"key: the scheduler would not see this. Give the provider {unit.provider_uuid} the trait, "
            "or put it in the host's device file."
        )
    row = _row(conn, unit.id, key, value, reported=False)
    conn.execute(attributes.insert(), row)
    return get(conn, str(row["uuid"]))


def delete(conn: sa.Connection, attribute_uuid: str) -> None:
    if (attribute := get(conn, attribute_uuid)).reported:
        raise Conflict(f"The device's host reports {attribute.name}, so it would come back.")
    conn.execute(attributes.delete().filter_by(id=attribute.id))


def report(conn: sa.Connection, deployable_id: int, values: Mapping[str, str]) -> None:
    """An operator's attribute outlasts reports, also one that names the same key."""
    present = {row.name: row for row in of(conn, [deployable_id])[deployable_id]}
    if new := [_row(conn, deployable_id, *each) for each in values.items() if each[0] not in present]:
        conn.execute(attributes.insert(), new)
    for name, row in present.items():
        if row.reported and name not in values:
            conn.execute(attributes.delete().filter_by(id=row.id))
        elif row.reported and row.value != values[name]:
            changes = {"value": values[name], "updated_at": clock.now(conn)}
            conn.execute(attributes.update().filter_by(id=row.id).values(changes))


def report_new(conn: sa.Connection, values: Mapping[int, Mapping[str, str]]) -> None:
    """For deployables that have none yet, by their ids."""
    if rows := [_row(conn, owner, *each) for owner, own in values.items() for each in own.items()]:
        conn.execute(attributes.insert(), rows)


def _row(conn: sa.Connection, owner: int, key: str, value: str, reported: bool = True) -> dict[str, object]:
    row = {"uuid": str(uuid.uuid4()), "deployable_id": owner, "name": key, "value": value}
    return row | {"reported": reported, "created_at": clock.now(conn)}
