"""Taking each stored report through the hooks and rules, and writing the outcome on its node."""

import logging
from pathlib import Path
from typing import Any

import pydantic_core
import sqlalchemy as sa

from inspector import inspection, parts
from inspector.inspection import Inspection
from inspector.just_parsed import JustParsed
from inspector.rules import calls, deploys, engine, review
from inspector.rules.store import Rules
from inventory_api import enrolment, identity, node_secrets, nodes, ports, provisioning, reports
from inventory_api.deploying import automatic
from inventory_api.signals import Signals
from inventory_api.states import Provision, Step
from rackwright_common import events, state_folder
from rackwright_common.atomic_files import write_atomically
from rackwright_common.db.columns import Row
from rackwright_common.db.faults import TRANSIENT_ERRORS, describe
from rackwright_common.errors import RackwrightError
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Released, Run
from rackwright_common.reconciler.tasks import LeaseLost
from rackwright_common.runtime import Runtime
from scheduler.ledger import stamps

LOG = logging.getLogger(__name__)
_ORIGINS = {reports.RAMDISK: "the ramdisk", reports.HOST: "its running host", reports.BMC: "its BMC"}
_MOST_WARNINGS, _TRIES = 20, 3


def process(run: Run) -> Outcome:
    try:
        return _process_oldest(run)
    except nodes.NodeChanged:
        return Again()
    except (*TRANSIENT_ERRORS, LeaseLost):
        raise
    except Exception as error:
        if run.lease.failures < _TRIES:  # Another node may just have taken one of its MACs.
            raise
        LOG.exception("A report of node %s cannot be processed.", run.subject)
        _give_up(run, f"Its report could not be processed: {describe(error)}")
        return Done()


def _give_up(run: Run, reason: str) -> None:
    with run.write() as conn:
        node, heads = nodes.find(conn, run.subject, lock=True), reports.heads(conn, run.subject)
        if node and node.step == Step.PROCESS_CALLBACK:
            provisioning.fail(conn, node, reason, power_off=run.runtime.conf.processing.power_off)
        for head in (each for each in heads if not each.processed):
            reports.mark_processed(conn, head, heads, keep=True)


def _process_oldest(run: Run) -> Outcome:
    runtime = run.runtime
    with runtime.db.read() as conn:
        node, heads = nodes.find(conn, run.subject), reports.heads(conn, run.subject)
        waiting = [head for head in heads if not head.processed]
        if node is None or not waiting:
            return Done()
        work = inspection.through_hooks(
            runtime, conn, node, waiting[0], runtime.part(JustParsed).take(waiting[0].digest)
        )
        # An older report that is still here is stored, but it is the last one that ends the inspection.
        ends = node.step == Step.PROCESS_CALLBACK and len(waiting) == 1
        rules = runtime.part(Rules).in_order(conn) if ends and not work.failure else []
    try:
        _write(run, work, heads, _apply_rules(run, work, rules) if rules else {}, ends=ends)
    except nodes.NodeChanged:
        raise
    except RackwrightError as error:  # A rule asked for what cannot be, such as a name that is taken.
        work.failure = error.message
        _write(run, work, heads, {}, ends=ends)
    return Released()


def _write(run: Run, work: Inspection, heads: list[Row], edits: dict[str, Any], *, ends: bool) -> None:
    _save_logs(run.runtime, work)
    with run.write_last() as conn:
        _conclude(conn, run.runtime, work, edits, ends=ends)
        reports.mark_processed(conn, work.head, heads, keep=run.runtime.conf.processing.store_data != "none")
        if any(not head.processed for head in heads if head is not work.head):
            tasks.wake(conn, reports.TASK, run.subject)


def _apply_rules(run: Run, work: Inspection, rules: list[engine.Rule]) -> dict[str, Any]:
    """Returns the fields that they changed, besides properties and traits."""
    work.failure = engine.apply_all(rules, work.draft)
    if work.failure:
        return {}
    edits = review.edits(work.node, work.draft)
    for request in work.draft.calls:
        run.renew(before_action=calls.time_limit(request))
        calls.make(request)
    return edits


def _conclude(
    conn: sa.Connection, runtime: Runtime, work: Inspection, edits: dict[str, Any], *, ends: bool
) -> None:
    node, subject = work.node, nodes.subject(work.node)
    if edits or work.draft.deploys or node.provision_state == Provision.AVAILABLE:
        stamps.lock(conn)
    if not ends and work.head.source != reports.HOST:
        events.record(conn, subject, "report_dropped", "Its inspection had already ended.", "warning")
    elif work.failure and not ends:
        events.record(conn, subject, "report_dropped", work.failure, "warning")
    elif work.failure:
        provisioning.fail(conn, node, work.failure, power_off=runtime.conf.processing.power_off)
        if work.found.report.inventory:  # To see what the hook or the rule saw.
            _store_inventory(conn, runtime, work)
    else:
        _succeed(conn, runtime, work, edits, ends=ends)


def _succeed(
    conn: sa.Connection, runtime: Runtime, work: Inspection, edits: dict[str, Any], *, ends: bool
) -> None:
    node, draft = work.node, work.draft
    warnings = list(dict.fromkeys(draft.warnings))[:_MOST_WARNINGS]
    if edits:
        node = _edit(conn, runtime, node, edits)
    notes = {key: value for key, value in node.driver_internal_info.items() if key != "inspection_warnings"}
    by_hand = set(node.traits) - set(node.inspected_traits)
    values: dict[str, Any] = {
        "properties": draft.node["properties"],
        "traits": sorted(draft.node["traits"]),
        "inspected_traits": sorted(set(draft.node["traits"]) - by_hand),
        "driver_internal_info": notes | ({"inspection_warnings": warnings} if warnings else {}),
        "replacing": False,
    }
    if ends:
        node = provisioning.report_processed(
            conn, node, power_off=runtime.conf.processing.power_off, **values
        )
    else:
        node = nodes.change(conn, node, **values)
    if work.sets_identity:
        identity.remember(conn, node.uuid, "machine", work.found.report.signals, work.holdings)
    if work.node.replacing:
        identity.remember(conn, node.uuid, "replacement", Signals())
    wanted = {mac: {key: port[key] for key in ports.DEFAULTS} for mac, port in draft.ports.items()}
    port_changes = ports.replace_all(conn, node, work.present_ports, wanted)
    story = f"Took the inventory from {_ORIGINS[work.head.source]}.{port_changes}"
    _store_inventory(conn, runtime, work)
    # Only on its first report, so that neither a new inspection nor a changed rule writes a machine.
    wish = deploys.wish(draft, work.found.report.signals) if work.node.intent.get("discovered") else None
    for level, message in draft.messages:
        events.record(conn, nodes.subject(node), "rule", message, level)
    events.record(
        conn,
        nodes.subject(node),
        "inventory",
        " ".join([story, *warnings]),
        "warning" if warnings else "info",
        may_repeat=not ends,
    )
    if wish:
        automatic.begin(conn, runtime, nodes.get(conn, node.uuid), wish)


def _edit(conn: sa.Connection, runtime: Runtime, node: Row, edits: dict[str, Any]) -> Row:
    if "driver_info" in edits:
        edits = edits | node_secrets.seal(runtime.vault, edits["driver_info"], node.sealed_secrets)
    if "instance_info" in edits:
        edits = edits | node_secrets.seal_instance_info(runtime.vault, edits["instance_info"], node)
    return enrolment.edit(conn, node, edits, by_rule=True)


def _store_inventory(conn: sa.Connection, runtime: Runtime, work: Inspection) -> None:
    if runtime.conf.processing.store_data != "none":
        document = {"inventory": work.draft.inventory, "plugin_data": work.draft.plugin_data}
        summary = parts.summary(work.found.report, work.found.raw)
        reports.store_inventory(conn, work.node, pydantic_core.to_json(document, fallback=str), summary)


def _save_logs(runtime: Runtime, work: Inspection) -> None:
    options = runtime.conf.processing
    if not (options.ramdisk_logs_dir and (work.failure or options.always_store_ramdisk_logs)):
        return
    with runtime.db.read() as conn:
        archive = reports.logs(conn, work.node.uuid) if work.head.source == reports.RAMDISK else None
    try:
        if archive:
            state_folder.create(folder := Path(options.ramdisk_logs_dir))
            write_atomically(
                folder / f"{work.node.uuid}_{work.head.received_at:%Y%m%d-%H%M%S.%f}.tar.gz", archive
            )
    except (OSError, RackwrightError) as error:  # They are still in the database.
        LOG.warning("Cannot write ramdisk logs in %s: %s", options.ramdisk_logs_dir, error)
