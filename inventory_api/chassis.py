"""Chassis: a label that nodes can share."""

import sqlalchemy as sa

from inventory_api import nodes
from inventory_api.records import Records
from inventory_api.tables import chassis
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, some
from scheduler.ledger import stamps

RECORDS = Records(chassis, "chassis")


def delete(conn: sa.Connection, row: Row) -> None:
    stamps.lock(conn)  # As those do who put a node in it.
    if inside := nodes.RECORDS.all(conn, chassis_uuid=row.uuid):
        raise Invalid(f"Chassis {row.uuid} still holds {some(list(map(nodes.label, inside)))}.")
    RECORDS.delete(conn, row)
