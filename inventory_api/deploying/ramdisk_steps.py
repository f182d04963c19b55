"""The steps of a deploy or a cleaning that the ramdisk takes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from inventory_api import nodes, reports, root_disks
from inventory_api.deploying import (
    commands,
    config_drives,
    erasures,
    first_boot,
    guards,
    hardware,
    image_sources,
    machine_steps,
    orders,
    plans,
)
from inventory_api.deploying.image_sources import Source
from inventory_api.deploying.ramdisk_client import Command, RamdiskError, Silence, parsed
from inventory_api.states import DEPLOYING, Power, Step
from inventory_api.work import Work
from rackwright_common import events
from rackwright_common.auth import host_access
from rackwright_common.db.columns import Row
from rackwright_common.reconciler.handlers import Again, Outcome
from rackwright_common.remote import is_loopback
from rackwright_common.tls.identity import Identity
from scheduler.ledger import stamps

_MOST_BOOTS = 2
_SHORT_COMMAND = 900
_NO_MEMORY = "The image does not fit in the machine's memory. A raw one would be streamed."


def _await_ramdisk(work: Work) -> Outcome:
    node = work.node
    if "contact" in node.intent:
        with work.run.write() as conn:
            plans.go_on(conn, node, why="the ramdisk has called.")
        return Again()
    if (left := work.seconds_until(node.deadline)) > 0:
        return Again(left)
    if node.agent_token_digest is None:
        raise RamdiskError(
            f"Timeout: no ramdisk called within {machine_steps.boot_timeout(work)} s. Check network boot, "
            "the machine's console, and events of kind boot."
        )
    # Its reply may have been lost, and a boot gets only one token.
    lost = "a ramdisk took this boot's token, but no heartbeat from its own address followed."
    if node.intent["boots"] >= _MOST_BOOTS:
        raise RamdiskError(f"Timeout: {lost}")
    with work.run.write() as conn:
        plans.boot_again(conn, node, f"{lost} It is booted again.")
    return Again()


def _check_machine(work: Work) -> Outcome:
    def then(conn: sa.Connection, result: Any, learned: dict[str, Any]) -> None:
        node, found = work.node, parsed(hardware.Hardware, result)
        hardware.refuse_other_machine(conn, node, found)
        learned["skipped"] = hardware.skipped(node, found)
        if node.provision_state in DEPLOYING:
            source, order = orders.source(conn, work.run.runtime.vault, node), orders.find(conn, node.uuid)
            disk = hardware.root_disk(node, found, source, order.disk if order else None)
            described = {"name": disk.name, "description": root_disks.listed([disk])}
            learned["disk"] = described | {"record": hardware.record_of(node, disk)}
            learned["boot_mac"] = found.mac_with(node.intent["contact"]["address"])
            if mode := found.boot.current_boot_mode:
                learned["uefi"] = mode == "uefi"
        plans.go_on(conn, node, learned)

    name = "poll.get_hardware_info"
    return commands.carry_out(work, name, commands.sender(work, name), then, _SHORT_COMMAND)


def _write_image(work: Work) -> Outcome:
    """Not through the deploy step write_image, whose arguments the agent logs."""
    name = "standby.prepare_image"

    def send() -> Command:
        told = _as_told(work, instance_info={"root_device": {"name": work.node.intent["disk"]["name"]}})
        commands.ramdisk_of(work).send("deploy.get_deploy_steps", told).result()  # It keeps the node.
        parameters = _commit_to_writing(work)
        return commands.ramdisk_of(work).send(name, parameters)

    try:
        return commands.carry_out(work, name, send, _then_go_on(work), work.conf.deploy.write_timeout)
    except RamdiskError as error:
        if "No space left" not in error.message:
            raise
        full = "The disk is too small." if "to device" in error.message else _NO_MEMORY
        raise RamdiskError(f"{full} {error.message}") from None


def _commit_to_writing(work: Work) -> dict[str, Any]:
    runtime, contact = work.run.runtime, work.node.intent["contact"]
    with runtime.db.read() as conn:
        order, drive = orders.find(conn, work.node.uuid), orders.config_drive(conn, runtime.vault, work.node)
        source, script = orders.source(conn, runtime.vault, work.node), None
    terms = first_boot.Terms(**order.joining) if order and order.joining else None
    is_private = contact["url"].startswith("https:") or is_loopback(contact["address"])
    if terms and not (is_private or work.conf.ssl.allow_plain_http):
        raise RamdiskError("The ramdisk has no TLS, so it gets no join token without [ssl] allow_plain_http.")
    authority = runtime.part(Identity).authority_for_hosts() if terms else None
    with work.run.write() as conn:
        node = _last_check(conn, work, installed=True)
        orders.change(conn, node.uuid, disk=node.intent["disk"]["record"], is_whole=False)
        if node.host_uuid:
            host_access.revoke_credential(conn, node.host_uuid)
        if terms:
            script = first_boot.script(conn, runtime, node, terms, authority)
        told = f"Writing {source.name} to {node.intent['disk']['description']}."
        events.record(conn, nodes.subject(node), "writing", told)
    if script or isinstance(drive, dict):
        drive = config_drives.packed(drive if isinstance(drive, dict) else {}, node, script)
    return {"image_info": _image_info(node, source), "configdrive": drive}


def _image_info(node: Row, source: Source) -> dict[str, Any]:
    url = source.url or f"{node.intent['contact']['api']}/v1/nodes/{node.uuid}/deployment/image"
    return {
        "id": source.image_uuid or "image",
        "urls": [url],
        "node_uuid": node.uuid,
        "image_type": "whole-disk",
        "disk_format": source.disk_format,
        "stream_raw_images": True,
        **source.checksum,
    }


def _add_boot_entry(work: Work) -> Outcome:
    """Under BIOS, the image's own boot sector is enough."""
    if not work.node.intent.get("uefi"):
        with work.run.write() as conn:
            plans.go_on(conn, work.node)
        return Again()
    name = "image.install_bootloader"
    parameters = {"root_uuid": None, "target_boot_mode": "uefi", "ignore_bootloader_failure": False}
    send = commands.sender(work, name, parameters)
    return commands.carry_out(work, name, send, _then_go_on(work), _SHORT_COMMAND)


def _erase(work: Work) -> Outcome:
    name, (erasure, *rest) = "clean.execute_clean_step", work.node.intent["erasures"]

    def send() -> Command:
        with work.run.write() as conn:
            node = _last_check(conn, work)
            events.record(conn, nodes.subject(node), "erasing", f"Began {erasure}.")
        told = _as_told(work, driver_internal_info=erasures.settings(work.conf))
        return commands.ramdisk_of(work).send(
            name, {"step": {"interface": "deploy", "step": erasure}, **told}
        )

    def then(conn: sa.Connection, _result: Any, learned: dict[str, Any]) -> None:
        installed = work.node.installed and bool(rest or not work.node.intent["wipes"])
        plans.go_on(conn, work.node, learned | {"erasures": rest}, installed=installed)

    return commands.carry_out(work, name, send, then, work.conf.deploy.erase_timeout)


def _flush_disks(work: Work) -> Outcome:
    name = "standby.sync"
    return commands.carry_out(work, name, commands.sender(work, name), _then_go_on(work), _SHORT_COMMAND)


def _fetch_logs(work: Work) -> Outcome:
    """Tried once. A ramdisk that is dead or still busy has none to give."""
    try:
        result = commands.ramdisk_of(work).send("log.collect_system_logs", {}).result()
    except RamdiskError:
        result = None
    archive = (
        reports.Packed.of({"logs": result.get("system_logs")}).logs if isinstance(result, dict) else None
    )
    with work.run.write() as conn:
        if archive and work.node.provision_state in DEPLOYING:
            archive = image_sources.scrubbed(archive, orders.source(conn, work.run.runtime.vault, work.node))
        hint = f" Its logs: rackwright node logs {nodes.label(work.node)} -o logs.tar.gz" * bool(archive)
        plans.go_on(conn, work.node, {"failure": work.node.intent["failure"] + hint})
        if archive:
            reports.store_logs(conn, work.node, archive)
    return Again()


def _leave_ramdisk(work: Work) -> Outcome:
    """With no BMC, the ramdisk must end itself, and may be gone before it has answered."""
    guards.refuse_in_maintenance(work.node)
    is_deploy = work.node.provision_state in DEPLOYING
    with suppress(Silence):
        commands.ramdisk_of(work).send("standby.run_image" if is_deploy else "standby.power_off", {})
    power = Power.ON if is_deploy else Power.OFF
    return work.reach_power(power, lambda conn, seen: plans.go_on(conn, work.node, **seen))


def _last_check(conn: sa.Connection, work: Work, **values: Any) -> Row:
    """The swap fails if the node has changed since it was read, so an abort or a new flag counts."""
    stamps.lock(conn)
    guards.refuse_erasing(conn, work.node)
    work.node = nodes.change(conn, work.node, **values)
    return work.node


def _as_told(work: Work, **fields: Any) -> dict[str, Any]:
    node = {"uuid": work.node.uuid, "properties": hardware.properties_for_agent(work.node)}
    return {"node": node | {"instance_info": {}, "driver_internal_info": {}} | fields, "ports": []}


def _then_go_on(work: Work) -> commands.Then:
    return lambda conn, _result, learned: plans.go_on(conn, work.node, learned)


HANDLERS: dict[Step, Callable[[Work], Outcome]] = {
    Step.AWAIT_RAMDISK: _await_ramdisk,
    Step.CHECK_MACHINE: _check_machine,
    Step.WRITE_IMAGE: _write_image,
    Step.ADD_BOOT_ENTRY: _add_boot_entry,
    Step.ERASE: _erase,
    Step.FLUSH_DISKS: _flush_disks,
    Step.FETCH_LOGS: _fetch_logs,
    Step.LEAVE_RAMDISK: _leave_ramdisk,
}
