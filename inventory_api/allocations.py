"""The Bare Metal API's allocations: each reserves one free node that fits."""

from collections.abc import Callable, Mapping
from typing import Any

import sqlalchemy as sa

from inventory_api import drivers, nodes, offers
from inventory_api.records import Records
from inventory_api.states import Provision
from inventory_api.tables import node_allocations
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Done, Outcome, Reconciler, Run
from scheduler.ledger import stamps

RECORDS = Records(node_allocations, "allocation", ("name",))
ALLOCATING, ACTIVE, ERROR = "allocating", "active", "error"
_TASK = "inventory.allocation"


def create(conn: sa.Connection, fields: Mapping[str, Any], backfill: str | None) -> Row:
    """`backfill` names a node that is already in use, to record rather than to choose."""
    stamps.lock(conn)
    candidates = [
        nodes.RECORDS.named_in(conn, ident, "candidate_nodes").uuid for ident in fields["candidate_nodes"]
    ]
    fields = {**fields, "candidate_nodes": candidates, "state": ALLOCATING}
    if backfill:
        return _backfill(
            conn, fields, nodes.get(conn, nodes.RECORDS.named_in(conn, backfill, "node").uuid, lock=True)
        )
    if not fields["resource_class"]:
        raise Invalid("resource_class: this field is required.")
    if fields["uuid"] and (holders := nodes.RECORDS.all(conn, instance_uuid=fields["uuid"])):
        raise Conflict(f"{fields['uuid']} is already the instance of node {nodes.label(holders[0])}.")
    allocation = RECORDS.insert(conn, fields)
    tasks.wake(conn, _TASK, allocation.uuid)
    return allocation


def delete(conn: sa.Connection, allocation: Row) -> Row | None:
    """Returns the node that it held. Call this under the ledger's lock."""
    RECORDS.delete(conn, allocation)
    if allocation.node_uuid is None:
        return None
    node = nodes.get(conn, allocation.node_uuid, lock=True)
    events.record(conn, nodes.subject(node), "released", f"The allocation {_label(allocation)} was deleted.")
    info = {key: value for key, value in node.instance_info.items() if key != "traits"}
    return nodes.change(conn, node, allocation_uuid=None, instance_uuid=node.host_uuid, instance_info=info)


def _backfill(conn: sa.Connection, fields: Mapping[str, Any], node: Row) -> Row:
    name = nodes.label(node)
    if node.provision_state != Provision.ACTIVE:
        raise Invalid(f"node: {name} is '{node.provision_state}', and only an active node can be backfilled.")
    if fields["uuid"] not in (None, node.instance_uuid) or node.allocation_uuid:
        raise Conflict(f"Node {name} is already associated with {node.instance_uuid}.")
    wanted = {"resource_class": fields["resource_class"] or node.resource_class, "uuid": node.instance_uuid}
    allocation = RECORDS.insert(conn, {**fields, **wanted})
    for reason, fits in _needs(allocation).items():
        if not fits(node):
            raise Invalid(f"node: {name} is among those that {reason}.")
    return _grant(conn, allocation, node)


def _decide(run: Run) -> Outcome:
    with run.write() as conn:
        stamps.lock(conn)
        allocation = RECORDS.find(conn, run.subject)
        if allocation is None or allocation.state != ALLOCATING:
            return Done()
        left = nodes.RECORDS.all(conn, resource_class=allocation.resource_class)
        story = [f"{len(left)} nodes have the resource class {allocation.resource_class}"]
        claimed = offers.claimed(conn)
        unclaimed = {"are claimed through the scheduler": lambda node: node.uuid not in claimed}
        for reason, fits in (_needs(allocation) | _FREE | unclaimed).items():
            if removed := len(left) - len(left := list(filter(fits, left))):
                story.append(f"{removed} {reason}")
        if left:
            _grant(conn, allocation, nodes.get(conn, left[0].uuid, lock=True))
        else:
            RECORDS.update(
                conn, allocation, {"state": ERROR, "last_error": f"No node fits: {'; '.join(story)}."}
            )
    return Done()


def _needs(allocation: Row) -> dict[str, Callable[[Row], object]]:
    """What is said of the nodes that fail each test."""
    candidates, traits = set(allocation.candidate_nodes), set(allocation.traits)
    return {
        "have another resource class": lambda node: node.resource_class == allocation.resource_class,
        "are not candidates": lambda node: not candidates or node.uuid in candidates,
        f"are neither owned nor leased by {allocation.owner}": lambda node: (
            allocation.owner in (None, node.owner, node.lessee)
        ),
        f"lack one of the traits {', '.join(sorted(traits))}": lambda node: traits <= set(node.traits),
    }


_FREE: dict[str, Callable[[Row], object]] = {
    "are not available": lambda node: node.provision_state == Provision.AVAILABLE,
    "are in maintenance or retired": lambda node: not (node.maintenance or node.retired),
    "already have an instance": lambda node: not node.instance_uuid,
    "have an unknown power state": lambda node: node.power_state or node.driver == drivers.MANUAL,
}


def _grant(conn: sa.Connection, allocation: Row, node: Row) -> Row:
    info = node.instance_info | ({"traits": allocation.traits} if allocation.traits else {})
    nodes.change(
        conn, node, allocation_uuid=allocation.uuid, instance_uuid=allocation.uuid, instance_info=info
    )
    events.record(conn, nodes.subject(node), "allocated", f"Reserved by the allocation {_label(allocation)}.")
    return RECORDS.update(conn, allocation, {"state": ACTIVE, "node_uuid": node.uuid})


def _label(allocation: Row) -> str:
    return str(allocation.name or allocation.uuid)


RECONCILER = Reconciler(_TASK, _decide)
