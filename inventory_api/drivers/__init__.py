"""Node drivers: how each kind of machine is reached."""

from collections.abc import Mapping
from typing import Any

from inventory_api.drivers import ipmi, redfish
from inventory_api.drivers.interface import Driver, described
from inventory_api.signals import host_of
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, did_you_mean

__all__ = ["Driver"]

MANUAL, VIRTUAL_MEDIA = "manual-management", "redfish-virtual-media"
CHOSEN = ("inspect_interface", "boot_interface", "deploy_interface")  # The driver decides the others.
BOOT_PROPERTIES = {
    "deploy_kernel": "An image or an HTTP URL, in place of [conductor] deploy_kernel. Optional.",
    "deploy_ramdisk": "An image or an HTTP URL, in place of [conductor] deploy_ramdisk. Optional.",
    "kernel_append_params": "In place of [pxe] kernel_append_params. Optional.",
}
_ABSENT = {name: f"no-{name}" for name in ("bios", "console", "firmware", "raid", "rescue", "vendor")}
_COMMON = _ABSENT | {"boot": "ipxe", "deploy": "direct", "network": "noop", "storage": "noop"}
_IN_BAND = ("agent", "no-inspect")
_IPMI = Driver(
    _IN_BAND,
    _COMMON | {"management": "ipmitool", "power": "ipmitool"},
    described(ipmi.Access),
    tuple(ipmi.BOOT_DEVICES),
    ipmi.check,
    ipmi.IpmiBmc,
)
ALL = {
    "ipmi": _IPMI,
    "redfish": Driver(
        ("agent", "redfish", "no-inspect"),
        _COMMON | {"management": "redfish", "power": "redfish"},
        described(redfish.Access),
        tuple(redfish.BOOT_DEVICES),
        redfish.check,
        redfish.RedfishBmc,
        {"boot": VIRTUAL_MEDIA},
    ),
    MANUAL: Driver(_IN_BAND, _COMMON | {"management": "noop", "power": "fake"}, has_power=False),
    "fake-hardware": Driver(
        ("fake", *_IN_BAND),
        _COMMON | dict.fromkeys(("boot", "deploy", "management", "power"), "fake"),
        boot_devices=("pxe", "disk", "cdrom", "bios", "safe"),
        alternatives={"boot": "ipxe", "deploy": "direct"},
    ),
}
# A node keeps the name that it was enrolled with.
_OLD_NAMES = {"agent_ipmitool": _IPMI, "pxe_ipmitool": _IPMI, "fake": ALL["fake-hardware"]}
_REPLACED = "Use ipmi with VirtualBMC, or redfish with sushy-emulator, to control virtual machines."
_GONE = {"agent_ssh": _REPLACED, "pxe_ssh": _REPLACED} | dict.fromkeys(
    ("idrac", "ilo", "ilo5", "irmc", "xclarity", "ibmc"), "Use redfish, or ipmi for an old BMC."
)
_PART_OF_ADDRESS = ("ipmi_port", "redfish_system_id")


def named(name: str) -> Driver:
    if driver := ALL.get(name) or _OLD_NAMES.get(name):
        return driver
    advice = _GONE.get(name) or f"The drivers are {', '.join(ALL)}.{did_you_mean(name, ALL)}"
    raise Invalid(f"driver: {name[:80]} is not supported. {advice}")


def chosen(fields: Mapping[str, Any]) -> dict[str, str | None]:
    """The columns for a node's interfaces, checked. `inspector` is the old name of `agent`."""
    driver, columns = named(fields["driver"]), dict[str, str | None]()
    for key in CHOSEN:
        offered = driver.offered(key.removesuffix("_interface"))
        name = "agent" if fields.get(key) == "inspector" else fields.get(key) or offered[0]
        if name not in offered:
            raise Invalid(
                f"{key}: {name} is not supported. The driver {fields['driver']} has {', '.join(offered)}."
            )
        # So that a change of the driver needs no change of those two.
        columns[key] = None if name == offered[0] and key != "inspect_interface" else name
    return columns


def pretends_to_deploy(node: Row) -> bool:
    return (node.deploy_interface or named(node.driver).interfaces["deploy"]) == "fake"


def names_host(key: str) -> bool:
    return key.endswith("_address")


def addresses(driver_info: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that say which machine is reached."""
    return {
        key: value
        for key, value in driver_info.items()
        if value and (names_host(key) or key in _PART_OF_ADDRESS)
    }


def bmc_key(driver_info: Mapping[str, Any]) -> tuple[object, ...]:
    """What tells one machine's BMC from another's. Empty if there is none."""
    if address := driver_info.get("redfish_address"):
        port = str(address).rstrip("/").rpartition(":")[2]
        return host_of(address), port if port.isdigit() else "443", driver_info.get("redfish_system_id")
    if address := driver_info.get("ipmi_address"):
        return host_of(address), str(driver_info.get("ipmi_port") or 623)
    return ()
