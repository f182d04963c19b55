"""Reading and setting a node's boot device. The caller waits for the BMC, as the API promises."""

from inventory_api import bmc_access, drivers, nodes, provisioning
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.runtime import Runtime


def current(runtime: Runtime, ident: str) -> tuple[str | None, bool]:
    node = _with_boot_devices(runtime, ident)
    with bmc_access.connected(runtime, node) as bmc:
        if bmc:
            return bmc.boot_device()
    chosen = node.driver_internal_info
    return chosen.get("boot_device", "pxe"), chosen.get("boot_device_persistent", False)


def choose(runtime: Runtime, ident: str, device: str, *, persistent: bool) -> None:
    node = _with_boot_devices(runtime, ident)
    if device not in (offered := drivers.named(node.driver).boot_devices):
        raise Invalid(f"boot_device: the driver {node.driver} has only {', '.join(offered)}.")
    nodes.refuse_if_busy(node)
    with runtime.db.read() as conn:
        provisioning.refuse_twin_of_host(conn, node)
    with bmc_access.connected(runtime, node) as bmc:
        if bmc:
            bmc.set_boot_device(
                device, persistent=persistent, uefi=bmc_access.boots_with_uefi(runtime.conf, node)
            )
    with runtime.db.write() as conn:
        node = nodes.get(conn, node.uuid, lock=True)
        chosen = {"boot_device": device, "boot_device_persistent": persistent}
        nodes.change(conn, node, driver_internal_info=node.driver_internal_info | chosen)
        lasts = "from now on" if persistent else "next time"
        events.record(conn, nodes.subject(node), "boot_device", f"It boots from {device} {lasts}.")


def _with_boot_devices(runtime: Runtime, ident: str) -> Row:
    with runtime.db.read() as conn:
        node = nodes.get(conn, ident)
    if not drivers.named(node.driver).boot_devices:
        raise Invalid(f"Boot devices are not supported by the driver {node.driver}.")
    return node
