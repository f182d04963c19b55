"""Linking a joining host to its node, so that one machine is counted once."""

from typing import Any

import sqlalchemy as sa

from inventory_api import drivers, enrolment, identity, nodes, provisioning
from inventory_api.signals import Signals
from inventory_api.states import Power, Provision
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Unavailable
from scheduler import hosts


def adopt(conn: sa.Connection, host: Row, signals: Signals) -> None:
    """Make the machine's node active, enrolling one if it has none. Call this under the ledger's lock."""
    node = _node_of_machine(conn, signals)
    if node is None:
        name = host.name
        if nodes.find(conn, name):
            name = f"{host.name}.{host.uuid[:8]}"
            clash = (
                f"The node {host.name} is not known to be this machine ({signals}), so its node is {name}."
            )
            events.record(conn, hosts.subject(host), "node_name_taken", clash, "warning")
        why = f"Enrolled when the host {host.name} joined, since no node matched it ({signals})."
        node = enrolment.create(conn, {"name": name, "driver": drivers.MANUAL}, why)
    node = nodes.get(conn, node.uuid, lock=True)
    if node.host_uuid:
        other = hosts.get(conn, node.host_uuid).name
        raise Conflict(
            f"This machine ({signals}) has already joined as the host {other}. "
            f"If it was reinstalled, join with a token from 'rackwright host token --rejoin {other}'."
        )
    if node.step:
        raise Unavailable(
            f"This machine's node {nodes.label(node)} is busy ({node.provision_state}: {node.step}).",
            headers={"Retry-After": "5"},
        )
    running: dict[str, Any] = {"host_uuid": host.uuid, "power_state": Power.ON, "last_error": None}
    running["instance_uuid"] = node.instance_uuid or host.uuid
    provisioning.move(conn, node, Provision.ACTIVE, None, f"the host {host.name} joined.", **running)
    identity.remember(conn, node.uuid, "machine", signals)


def readopt(conn: sa.Connection, host: Row, signals: Signals) -> None:
    """A host has rejoined. If it did so on other hardware, the link moves to that machine's node."""
    old, match = nodes.of_host(conn, host.uuid), _node_of_machine(conn, signals)
    if old and (match.uuid == old.uuid if match else not identity.contradicts(conn, old, signals)):
        return
    release(conn, host, f"the host {host.name} rejoined on other hardware.")
    adopt(conn, host, signals)


def release(conn: sa.Connection, host: Row, why: str) -> None:
    """Its node is not offered again until an operator has looked at it. Call this under the ledger's lock."""
    if node := nodes.of_host(conn, host.uuid):
        nodes.refuse_if_busy(node := nodes.get(conn, node.uuid, lock=True))
        free: dict[str, Any] = {"host_uuid": None, "instance_uuid": node.allocation_uuid, "protected": False}
        provisioning.move(conn, node, Provision.ENROLL, None, why, **free)


def _node_of_machine(conn: sa.Connection, signals: Signals) -> Row | None:
    found = identity.match(conn, signals)
    if found.level >= identity.Likeness.SAME_BMC and not found.best:
        names = " and ".join(map(nodes.label, identity.rows(conn, found.closest)))
        raise Conflict(f"This machine ({signals}) matches the nodes {names}.")
    return nodes.get(conn, found.best) if found.best else None
