"""When a machine's disks must be left alone. Every request checks this, and every destructive step again.

No refusal is a 409, which the stock client would repeat.
"""

import sqlalchemy as sa

from inventory_api import drivers, nodes, provisioning
from inventory_api.states import Provision
from inventory_api.tables import nodes as node_table
from rackwright_common.db.columns import Row, Text
from rackwright_common.errors import Invalid
from scheduler import hosts
from scheduler.ledger import consumers


def refuse_disturbing(conn: sa.Connection, node: Row) -> None:
    nodes.refuse_if_protected(node)
    refuse_in_maintenance(node)
    if node.host_uuid and (held := consumers.on_host(conn, node.host_uuid)):
        host = hosts.get(conn, node.host_uuid).name
        raise Invalid(
            f"Node {nodes.label(node)} is the host {host}, which holds servers or claims ({len(held)}). "
            f"Run 'rackwright host drain {host}'."
        )
    provisioning.refuse_twin_of_host(conn, node)


def refuse_erasing(conn: sa.Connection, node: Row) -> None:
    refuse_disturbing(conn, node)
    if twin := _twin_in_use(conn, node):
        raise Invalid(
            f"Node {nodes.label(node)} has the same BMC as node {nodes.label(twin)}, which is in use or in "
            "maintenance. Delete the one that is wrong."
        )
    if node.adopted:
        name = nodes.label(node)
        way = f"run 'openstack baremetal node manage {name}'"
        if node.host_uuid:
            way = f"run 'rackwright host retire {hosts.get(conn, node.host_uuid).name}'"
        raise Invalid(
            f"Node {name} was adopted, so its disks hold what Rackwright did not write, and are not erased. "
            f"To give them up, {way} first."
        )


def refuse_in_maintenance(node: Row) -> None:
    if node.maintenance:
        raise Invalid(
            f"Node {nodes.label(node)} is in maintenance: {node.maintenance_reason or 'end it first.'}"
        )


def _twin_in_use(conn: sa.Connection, node: Row) -> Row | None:
    if not (bmc := drivers.bmc_key(node.driver_info)):
        return None
    column = node_table.c
    in_use = (column.provision_state == Provision.ACTIVE) | column.installed | column.maintenance
    text = sa.func.lower(sa.type_coerce(column.driver_info, Text))
    near = [text.contains(str(part).lower(), autoescape=True) for part in (bmc[0], *bmc[2:]) if part]
    others = conn.execute(sa.select(node_table).where(in_use, column.uuid != node.uuid, *near))
    return next((other for other in others.all() if drivers.bmc_key(other.driver_info) == bmc), None)
