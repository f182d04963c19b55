"""Every machine on one line: its node, its host, where it stands, its GPUs, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import sqlalchemy as sa

from accel_agent import deployables
from inventory_api import node_search
from inventory_api.states import Provision
from rackwright_common.db.columns import Row
from rackwright_common.errors import some
from scheduler import hosts, memberships
from state_api import newcomers, standing

Condition = Literal["trouble", "off duty", "working", "full", "ready", "spare"]
_FAILED = (Provision.INSPECT_FAILED, Provision.DEPLOY_FAILED, Provision.CLEAN_FAILED, Provision.ADOPT_FAILED)


@dataclass
class Gpus:
    """Of one model. Those that are neither free nor held are out of use."""

    ids: str
    model: str
    trait: str | None  # With which to ask for this model.
    resource_class: str  # PGPU for whole cards. Slices and other shares are counted apart.
    total: int = 0
    free: int = 0
    held: int = 0


@dataclass
class Trouble:
    kind: str
    message: str


@dataclass
class Machine:
    uuid: str  # Its node's.
    name: str
    host: str | None
    zone: str | None
    rack: str | None
    provision_state: str
    power_state: str | None
    condition: Condition = "spare"
    # Its host is up, enabled and, if it must be, converged. If not, nothing counts as free.
    takes_work: bool = False
    note: str | None = None  # Why it is off duty, or the step that it is at.
    gpus: list[Gpus] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)


def machines(conn: sa.Connection, default_zone: str, node: Row | None = None) -> list[Machine]:
    """All of them in the order of their names, or this node's."""
    host_uuid = node.host_uuid if node else None
    if node and not host_uuid:
        return [_machine(node)]
    rows = [node] if node else node_search.outlines(conn)
    known = {
        host.uuid: host
        for host in ([hosts.get(conn, host_uuid)] if host_uuid else hosts.with_heartbeats(conn))
    }
    aggregates = memberships.aggregates_by_provider(conn, host_uuid)
    histories = standing.histories(conn, [host_uuid] if host_uuid else None)
    gated, units = newcomers.gated(conn), defaultdict(list)
    for row in deployables.census_by_host(conn, host_uuid):
        units[row.host_uuid].append(row)
    models, found = deployables.models(conn, host_uuid), []
    for row in rows:
        found.append(machine := _machine(row))
        if host := known.get(row.host_uuid):
            own = aggregates.get(host.uuid, ())
            machine.zone = min((each.zone for each in own if each.zone), default=default_zone)
            racks = (each.properties["rack"] for each in own if each.properties.get("rack"))
            machine.rack = min(racks, default=machine.rack)
            is_held_back = host.uuid in gated and not host.converged
            machine.gpus = _gpus(units[host.uuid], models)
            _add_host(machine, host, units[host.uuid], histories.get(host.uuid), is_held_back)
    return sorted(found, key=lambda machine: machine.name)


def _machine(node: Row) -> Machine:
    rack, state = node.extra.get("rack"), node.provision_state
    machine = Machine(
        node.uuid,
        node.name or node.uuid,
        None,
        None,
        str(rack) if rack or rack == 0 else None,
        state,
        node.power_state,
    )
    if node.fault:
        machine.troubles.append(Trouble(node.fault, node.maintenance_reason or ""))
    elif node.last_error or state in _FAILED:
        machine.troubles.append(Trouble(state if state in _FAILED else "error", node.last_error or ""))
    if node.step:
        machine.condition, machine.note = "working", node.step
    elif node.maintenance:
        machine.condition = "off duty"
        machine.note = f"In maintenance: {node.maintenance_reason or 'no reason.'}"
    if machine.troubles:
        machine.condition = "trouble"
    return machine


def _add_host(machine: Machine, host: Row, units: list[Row], history: Row | None, is_held_back: bool) -> None:
    machine.host = host.name
    machine.troubles += _troubles(host, units, history)
    if not host.enabled and not machine.note:
        machine.note = f"Disabled: {host.disabled_reason or 'no reason.'}"
    elif is_held_back and not machine.note:
        machine.note = "It gets work once a highstate has succeeded."
    is_on_duty = host.enabled and not is_held_back
    if is_on_duty and machine.condition == "off duty":  # A node's maintenance does not disable its host.
        machine.condition = "spare"
        machine.note = f"{str(machine.note).rstrip('.')}. It takes work until its host is disabled."
    if machine.troubles:
        machine.condition = "trouble"
    elif machine.condition == "spare":
        cards = [each for each in machine.gpus if each.resource_class != "CUSTOM_IGPU"]
        is_full = cards and not any(each.free for each in cards)
        machine.condition = "off duty" if not is_on_duty else "full" if is_full else "ready"
    machine.takes_work = is_on_duty and hosts.is_up(host)
    for each in machine.gpus:
        each.free *= machine.takes_work


def _gpus(units: list[Row], models: Mapping[str, tuple[str, str | None]]) -> list[Gpus]:
    kinds: dict[tuple[str, str], Gpus] = {}
    for row in (each for each in units if each.type == "GPU"):
        ids = f"{row.vendor_id}:{row.product_id}"
        model = kinds.setdefault((ids, row.resource_class), Gpus(ids, *models[ids], row.resource_class))
        model.total += row.units
        model.held += row.units * bool(row.held)
        model.free += row.units * (not (row.held or row.off or row.missing or row.quarantined))
    return list(kinds.values())


def _troubles(host: Row, units: list[Row], history: Row | None) -> Iterator[Trouble]:
    if not hosts.is_up(host):
        heard = f"Its agent was last heard at {host.seen_at:%Y-%m-%d %H:%M} UTC."
        yield Trouble("down", "It is forced down." if host.forced_down_at else heard)
    for fault in ("missing", "quarantined"):
        if faulty := [row for row in units if getattr(row, fault)]:
            yield Trouble(f"device {fault}", f"{_tally(faulty)} {fault}.")
    if history and history.highstate_at and not host.converged:
        yield Trouble("highstate failed", f"Its last highstate ended as {history.highstate_status}.")
    elif history and history.drift_error:
        yield Trouble("drift unknown", "The last test of its highstate did not run.")
    elif history and history.drift:
        yield Trouble("drift", f"States that would change: {some([each['id'] for each in history.drift])}.")


def _tally(units: list[Row]) -> str:
    counts = Counter[str]()
    for row in units:
        is_share = row.type == "GPU" and row.resource_class != "PGPU"
        counts[row.resource_class if is_share else row.type] += row.units
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())
