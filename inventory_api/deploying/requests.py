"""The requests that write or erase a machine's disks. Call them under the ledger's lock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from inventory_api import allocations, bmc_access, drivers, node_secrets, nodes, provisioning, root_disks
from inventory_api.boot import admission, media
from inventory_api.deploying import (
    config_drives,
    erasures,
    first_boot,
    guards,
    hardware,
    image_sources,
    orders,
    plans,
)
from inventory_api.states import Provision
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound, SetupError
from rackwright_common.runtime import Runtime
from scheduler import hosts
from scheduler.ledger import inventories


@dataclass(frozen=True)
class Wishes:
    """What a deploy is told besides the node's instance_info."""

    config_drive: str | dict[str, Any] | None = None  # From `config_drives.checked`.
    joining: first_boot.Terms | Literal[False] | None = None
    before_joining: Callable[[], object] = lambda: None  # It raises if the caller may not admit hosts.
    as_before: bool = False  # What is not given is taken from the node's last deploy.
    keeps_parts: bool = False  # So are the parts that its config drive lacks.
    force: bool = False


def deploy(conn: sa.Connection, runtime: Runtime, node: Row, wishes: Wishes, why: str) -> None:
    nodes.refuse_if_retired(node)
    if drivers.pretends_to_deploy(node):
        guards.refuse_disturbing(conn, node)
        if wishes.joining:
            raise Invalid(f"Node {nodes.label(node)} has the deploy_interface fake, so no host would join.")
    else:
        guards.refuse_erasing(conn, node)
        if not wishes.force:
            provisioning.refuse_live_host(conn, node, "use 'rackwright node deploy --rebuild --force'")
        orders.store(conn, runtime.vault, node, order_for(conn, runtime, node, wishes))
        check_bootable(conn, runtime, node)
        if node.host_uuid:
            hosts.set_enabled(conn, node.host_uuid, False, "Its machine is being reinstalled.")
    plans.deploy(conn, node, why)


def order_for(conn: sa.Connection, runtime: Runtime, node: Row, wishes: Wishes) -> orders.Order:
    info = node_secrets.instance_info(runtime.vault, node)
    source = image_sources.resolve(conn, runtime.state_path, info)
    if hints := hardware.root_hints(node):
        root_disks.check(*hints)
    drive, joining = wishes.config_drive or config_drives.checked(info.get("configdrive")), wishes.joining
    if wishes.as_before and (before := orders.find(conn, node.uuid)):
        last = orders.config_drive(conn, runtime.vault, node)
        if wishes.keeps_parts and isinstance(last, dict) and isinstance(drive, dict):
            drive = last | drive
        drive = drive or last
        if before.joining and joining is None:
            joining = first_boot.Terms(**before.joining)
            if node.host_uuid and before.stage == first_boot.Stage.JOINED:  # It comes back as it is now.
                joining.enable = hosts.get(conn, node.host_uuid).enabled
    if not joining:
        return orders.Order(source, drive, None)
    wishes.before_joining()
    config_drives.check_joinable(drive)
    return orders.Order(source, drive, first_boot.checked(conn, runtime, node, joining))


def check_bootable(conn: sa.Connection, runtime: Runtime, node: Row) -> None:
    bmc_access.check(runtime.conf, node)
    if not admission.knows_macs(conn, node):
        raise Invalid(
            f"Node {nodes.label(node)} has no known MAC, so its ramdisk would not be recognised. "
            "Inspect it, or give it a port."
        )
    try:
        media.check(conn, runtime, node)
    except (NotFound, SetupError) as error:  # Neither a missing node nor a fault of the server.
        raise Invalid(error.message) from None


def undeploy(conn: sa.Connection, runtime: Runtime, node: Row) -> None:
    would_erase = erasures.are_automated(runtime.conf, node) and not drivers.pretends_to_deploy(node)
    (guards.refuse_erasing if would_erase else guards.refuse_disturbing)(conn, node)
    if node.host_uuid:
        host = hosts.get(conn, node.host_uuid).name
        raise Invalid(
            f"Node {nodes.label(node)} is the host {host}. Run 'rackwright host retire {host}' first."
        )
    bmc_access.check(runtime.conf, node)
    if steps := erasures.owed(runtime.conf, node):
        check_bootable(conn, runtime, node)
    if node.allocation_uuid:
        node = allocations.delete(conn, allocations.RECORDS.get(conn, node.allocation_uuid)) or node
    orders.forget(conn, node)
    freed: dict[str, Any] = {"instance_uuid": None, "instance_info": {}, "sealed_instance_info": {}}
    target = Provision.MANAGEABLE if node.retired else Provision.AVAILABLE
    plans.clean(conn, node, steps, target, "deleted was requested.", **freed, **provisioning.let_go(node))


def clean(
    conn: sa.Connection, runtime: Runtime, node: Row, steps: Sequence[str], target: Provision, why: str
) -> None:
    guards.refuse_erasing(conn, node)
    if node.instance_uuid:
        raise Conflict(f"Node {nodes.label(node)} has the instance {node.instance_uuid}. Unset that first.")
    if inventories.in_use(conn, node.uuid):
        raise Conflict(f"Node {nodes.label(node)} is claimed through the scheduler. Release that first.")
    if not drivers.pretends_to_deploy(node):
        check_bootable(conn, runtime, node)
    plans.clean(conn, node, steps, target, why)
