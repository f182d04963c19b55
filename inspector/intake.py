"""Taking a report: it is matched to a node and stored before it is acknowledged. Processing comes later."""

from dataclasses import dataclass

import sqlalchemy as sa
from oslo_config import cfg

from inspector import discovery
from inspector.just_parsed import JustParsed
from inspector.report import Envelope
from inventory_api import gates, identity, nodes, provisioning, reports
from inventory_api.identity import Likeness, Match
from inventory_api.states import AWAITING_CALLBACK, HAS_CALLED_BACK, Provision
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound, RackwrightError, some
from rackwright_common.runtime import Runtime

_SEE_EVENTS = "See 'rackwright event list --kind callback'."


@dataclass(frozen=True)
class Callback:
    envelope: Envelope
    packed: reports.Packed
    sender: str
    node_uuid: str | None = None  # Which node the ramdisk was told that it is.

    def __str__(self) -> str:
        return f"A callback from {self.sender} ({self.envelope.signals})"


def from_ramdisk(runtime: Runtime, callback: Callback) -> Row:
    """A ramdisk has no credential, so only a node that waits for it is changed."""
    runtime.part(JustParsed).keep(callback.packed)
    with runtime.db.write() as conn:
        outcome = _take(conn, runtime, callback)
    if isinstance(outcome, RackwrightError):  # Only now, so that its events are kept.
        raise outcome
    return outcome


def _take(conn: sa.Connection, runtime: Runtime, callback: Callback) -> Row | RackwrightError:
    signals, conf = callback.envelope.signals, runtime.conf
    found = identity.match(conn, signals)
    may_discover = conf.processing.node_not_found_hook and callback.envelope.inventory is not None
    if may_discover and found.level < Likeness.CHANGED:
        gates.enter_discovery(conn)
        found = identity.match(conn, signals)  # The same machine may have been let in meanwhile.
    if node := _node_meant(conn, found, callback):
        return _for_node(conn, conf, node, callback)
    close = identity.rows(conn, found.closest)
    waiting = [nodes.get(conn, node.uuid, lock=True) for node in close if node.step in AWAITING_CALLBACK]
    alone = waiting[0] if len(close) == len(waiting) == 1 and waiting[0].step in AWAITING_CALLBACK else None
    if found.level >= Likeness.CHANGED:
        if alone:
            provisioning.fail(conn, alone, _other_hardware(conn, alone, callback), power_off=True)
        return _conflict(conn, callback, close)
    if may_discover and found.holdings.tells_apart(signals):
        return discovery.enrol(conn, runtime, callback.envelope, callback.packed, found, close)
    if alone:  # It goes on waiting, since this may be only its neighbour.
        nodes.change(conn, alone, last_error=events.storable(_other_hardware(conn, alone, callback)))
        return _conflict(conn, callback, close)
    return _unknown(conn, callback, found, close)


def _node_meant(conn: sa.Connection, found: Match, callback: Callback) -> Row | None:
    """What the ramdisk was told counts only where the machine's own signals do not speak against it."""
    if found.best:
        return nodes.find(conn, found.best, lock=True)
    if callback.node_uuid and (found.level < Likeness.CHANGED or callback.node_uuid in found.closest):
        node = nodes.find(conn, callback.node_uuid, lock=True)
        if node and not identity.contradicts(conn, node, callback.envelope.signals):
            return node
    return None


def _for_node(
    conn: sa.Connection, conf: cfg.ConfigOpts, node: Row, callback: Callback
) -> Row | RackwrightError:
    running = node.provision_state == Provision.ACTIVE
    if node.step in AWAITING_CALLBACK:
        reports.store(conn, node, reports.HOST if running else reports.RAMDISK, callback.packed)
        return provisioning.report_received(conn, node, "the ramdisk called back.")
    if node.step in HAS_CALLED_BACK:  # A repeat, after a reply that was lost.
        return node
    if running and conf.processing.permit_active_introspection and node.step is None:
        reports.store(conn, node, reports.HOST, callback.packed)
        provisioning.watch_processing(conn, node)
        return nodes.change(
            conn, node, **provisioning.starting(conn, in_place=True), **provisioning.processing(conn)
        )
    if any(head.digest == callback.packed.digest for head in reports.heads(conn, node.uuid)):
        return node
    name = nodes.label(node)
    _log(conn, callback, f"is node {name}'s, but {name} is '{node.provision_state}' and waits for none.")
    still_new = node.provision_state == Provision.ENROLL and node.driver_internal_info.get("auto_discovered")
    if still_new and not node.inspection_error:  # It has booted again, and is told that it is known.
        return node
    return _unawaited(callback)


def _other_hardware(conn: sa.Connection, node: Row, callback: Callback) -> str:
    return (
        f"{callback} matches this node only in part. It last reported "
        f"{identity.remembered(conn, node.uuid, 'machine')}. "
        f"If its motherboard was swapped, run 'rackwright node replace {nodes.label(node)}'."
    )


def _conflict(conn: sa.Connection, callback: Callback, candidates: list[Row]) -> Conflict:
    if len(candidates) == 1:
        detail = f"conflicts with node {nodes.label(candidates[0])}."
        advice = _other_hardware(conn, candidates[0], callback)
    else:
        detail = f"matches the nodes {' and '.join(map(nodes.label, candidates))} equally."
        advice = f"{callback} {detail} Delete the node or the port that is wrong."
    _log(conn, callback, detail, "conflict")
    for node in candidates:
        events.record(conn, nodes.subject(node), "conflict", advice, "warning")
    return Conflict(f"{callback} conflicts with what is known. {_SEE_EVENTS}", code="identity_conflict")


def _unknown(conn: sa.Connection, callback: Callback, found: Match, siblings: list[Row]) -> RackwrightError:
    advice = ["matches no node. Enrol it, give it a port, and inspect it; or switch discovery on."]
    if shared := sorted(found.holdings.shared):
        advice.append(f"Several nodes have {some(shared, 8)}, so that tells nothing.")
    if siblings:
        name = nodes.label(siblings[0])
        advice.append(f"If it is node {name} with a new motherboard, run 'rackwright node replace {name}'.")
    if error := callback.envelope.error:
        advice.append(f"The ramdisk's error: {error}")
    _log(conn, callback, " ".join(advice))
    if callback.envelope.inventory is None:
        return Invalid(
            f"inventory: this field is required, as a JSON object.{f' The error was: {error}' * bool(error)}"
        )
    return _unawaited(callback)


def _unawaited(callback: Callback) -> NotFound:
    """One answer for a known machine and an unknown one, since the sender is a stranger."""
    return NotFound(
        f"{callback} matches no one node that is waiting for one. {_SEE_EVENTS}", code="no_waiting_node"
    )


def _log(conn: sa.Connection, callback: Callback, detail: str, action: str = "refused") -> None:
    """The details go here: nobody watches a ramdisk's console, and its sender is unknown."""
    signals = callback.envelope.signals
    sender = events.Subject(
        "callback", signals.boot_mac or next(iter(signals.macs), callback.sender), signals.serial
    )
    events.record(conn, sender, action, f"{callback} {detail}", "warning")


def from_host(conn: sa.Connection, host_uuid: str, packed: reports.Packed) -> Row:
    """The node comes from the host's credential, never from what the report says."""
    node = nodes.get(conn, node_of_host(conn, host_uuid).uuid, lock=True)
    if is_asked_to_report(node):
        reports.store(conn, node, reports.HOST, packed)
        provisioning.report_received(conn, node, "its host reported.")
    elif [head.digest for head in reports.heads(conn, node.uuid)[-1:]] != [packed.digest]:
        reports.store(conn, node, reports.HOST, packed)
    return node


def node_of_host(conn: sa.Connection, host_uuid: str) -> Row:
    if node := nodes.of_host(conn, host_uuid):
        return node
    raise NotFound("This host has no node.")


def is_asked_to_report(node: Row) -> bool:
    return node.step in AWAITING_CALLBACK
