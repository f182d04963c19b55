"""A node's boot device, and whether its settings are enough for each kind of work."""

from inventory_api import bmc_access, boot_devices, drivers, nodes
from inventory_api.api.nodes import READ
from inventory_api.deploying import requests
from rackwright_common.auth.rules import ADMIN, Rule
from rackwright_common.errors import Invalid, RackwrightError
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Label, Output
from rackwright_common.http.routes import Routes

BOOT_DEVICE = Rule("baremetal:node:set_boot_device", ADMIN, "Read and set the boot device, at the BMC.")
routes = Routes()


class BootRequest(Input):
    boot_device: Label
    persistent: bool = False


class BootDevice(Output):
    boot_device: str | None
    persistent: bool | None


class BootDevices(Output):
    supported_boot_devices: list[str]


class Verdict(Output):
    result: bool | None  # None for what is not supported.
    reason: str | None = None


@routes.get("/v1/nodes/<ident>/management/boot_device", BOOT_DEVICE, slow=True)
def show_boot_device(call: Call, ident: str) -> BootDevice:
    device, persistent = boot_devices.current(call.runtime, ident)
    return BootDevice(boot_device=device, persistent=persistent)


@routes.put("/v1/nodes/<ident>/management/boot_device", BOOT_DEVICE, status=204, slow=True)
def set_boot_device(call: Call, ident: str, body: BootRequest) -> None:
    boot_devices.choose(call.runtime, ident, body.boot_device, persistent=body.persistent)


@routes.get("/v1/nodes/<ident>/management/boot_device/supported", READ)
def list_boot_devices(call: Call, ident: str) -> BootDevices:
    with call.db.read() as conn:
        return BootDevices(
            supported_boot_devices=list(drivers.named(nodes.get(conn, ident).driver).boot_devices)
        )


@routes.get("/v1/nodes/<ident>/validate", READ)
def validate_node(call: Call, ident: str) -> dict[str, Verdict]:
    with call.db.read() as conn:
        node = nodes.get(conn, ident)
    driver, usable = drivers.named(node.driver), Verdict(result=True)
    try:
        bmc_access.check(call.conf, node)
    except Invalid as error:
        usable = Verdict(result=False, reason=error.message)
    built = {
        "deploy": True,
        "boot": True,
        "inspect": node.inspect_interface != "no-inspect",
        "management": bool(driver.boot_devices),
        "power": driver.has_power,
    }
    absent = Verdict(result=None, reason="not supported")
    kinds = sorted({*driver.interfaces, *built} - {"vendor"})
    verdicts = {kind: usable if built.get(kind) else absent for kind in kinds}
    try:
        with call.db.read() as conn:
            if not drivers.pretends_to_deploy(node):
                requests.order_for(conn, call.runtime, node, requests.Wishes())
                requests.check_bootable(conn, call.runtime, node)
    except RackwrightError as error:
        verdicts["deploy"] = Verdict(result=False, reason=error.message)
    return verdicts
