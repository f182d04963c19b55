"""Linking a joining host to its node, so that one machine is counted once."""

from typing import Any

import sqlalchemy as sa

from inventory_api import drivers, enrolment, identity, nodes, provisioning
from inventory_api.deploying import first_boot
from inventory_api.signals import Signals
from inventory_api.states import Power, Provision
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Unavailable
from scheduler import hosts


def deployed_as(conn: sa.Connection, node_uuid: str, signals: Signals) -> Row:
    """The node that a deploy's token is for, if this is its machine. Call this under the ledger's lock."""
    node, match = nodes.find(conn, node_uuid, lock=True), _node_of_machine(conn, signals)
    if node is None or match is None or match.uuid != node.uuid:
        raise Conflict(
            f"This join token is for the machine that it was deployed on, not this one ({signals})."
        )
    _wait_if_busy(node)
    return node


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
    _wait_if_busy(node)
    running: dict[str, Any] = {"host_uuid": host.uuid, "power_state": Power.ON, "last_error": None}
    running["instance_uuid"] = node.instance_uuid or host.uuid
    if node.provision_state == Provision.ACTIVE:
        node = nodes.change(conn, node, **running)
        events.record(conn, nodes.subject(node), "joined", f"Its system joined as the host {host.name}.")
    else:
        why = f"the host {host.name} joined."
        node = provisioning.move(conn, node, Provision.ACTIVE, None, why, adopted=True, **running)
    identity.remember(conn, node.uuid, "machine", signals)
    first_boot.note_joined(conn, node)


def readopt(conn: sa.Connection, host: Row, signals: Signals) -> None:
    """A host has rejoined. If it did so on other hardware, the link moves to that machine's node."""
    old, match = nodes.of_host(conn, host.uuid), _node_of_machine(conn, signals)
    if old and (match.uuid == old.uuid if match else not identity.contradicts(conn, old, signals)):
        first_boot.note_joined(conn, old)
        return
    release(conn, host, f"the host {host.name} rejoined on other hardware.")
    adopt(conn, host, signals)


def release(conn: sa.Connection, host: Row, why: str) -> None:
    """Its node is not offered again until an operator has looked at it. Call this under the ledger's lock."""
    if node := nodes.of_host(conn, host.uuid):
        nodes.refuse_if_busy(node := nodes.get(conn, node.uuid, lock=True))
        free: dict[str, Any] = {"host_uuid": None, "instance_uuid": node.allocation_uuid, "protected": False}
        if node.adopted:
            provisioning.move(conn, node, Provision.ENROLL, None, why, **free, **provisioning.let_go(node))
        else:  # We deployed it, so it stays as it is until it is undeployed.
            own = node.instance_uuid if node.instance_uuid != host.uuid else node.allocation_uuid
            nodes.change(conn, node, host_uuid=None, instance_uuid=own)
            events.record(conn, nodes.subject(node), "host_left", f"It has no host now: {why}")


def _wait_if_busy(node: Row) -> None:
    if node.step:
        raise Unavailable(
            f"This machine's node {nodes.label(node)} is busy ({node.provision_state}: {node.step}).",
            code="node_busy",
            headers={"Retry-After": "5"},
        )


def _node_of_machine(conn: sa.Connection, signals: Signals) -> Row | None:
    found = identity.match(conn, signals)
    if found.level >= identity.Likeness.SAME_BMC and not found.best:
        names = " and ".join(map(nodes.label, identity.rows(conn, found.closest)))
        raise Conflict(f"This machine ({signals}) matches the nodes {names}.")
    return nodes.get(conn, found.best) if found.best else None
