"""Port groups: the ports of one node that are bonded. Lock the node first."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from inventory_api.records import Records
from inventory_api.tables import port_groups, ports
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid

RECORDS = Records(port_groups, "port group", ("name", "address"))


def edit(conn: sa.Connection, group: Row, fields: Mapping[str, Any]) -> Row:
    members = _members(conn, group)
    if members and fields["node_uuid"] != group.node_uuid:
        raise Invalid(f"node_uuid: the group still holds the port {members[0].address}.")
    if not fields["standalone_ports_supported"] and any(port.pxe_enabled for port in members):
        raise Conflict("The group holds a port with pxe_enabled, so it must support standalone ports.")
    return RECORDS.update(conn, group, fields)


def delete(conn: sa.Connection, group: Row) -> None:
    if members := _members(conn, group):
        raise Invalid(f"The group still holds the ports {', '.join(port.address for port in members)}.")
    RECORDS.delete(conn, group)


def _members(conn: sa.Connection, group: Row) -> list[Row]:
    return list(conn.execute(sa.select(ports).filter_by(portgroup_uuid=group.uuid)))
