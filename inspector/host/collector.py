"""A running machine's inventory, in the format of ironic-python-agent. It only reads."""

import fcntl
import ipaddress
import socket
import struct
from pathlib import Path
from typing import Any

from accel_agent.pci import functions
from rackwright_common.host import sysfs
from scheduler.host import hardware

_SIOCGIFADDR = 0x8915


def collect(root: Path, hostname: str) -> dict[str, Any]:
    """`root` stands for /sys."""
    processor = hardware.processor(root)
    inventory = {
        **identity(root),
        "hostname": hostname,
        "cpu": {
            "model_name": processor.model_name,
            "count": processor.count,
            "socket_count": processor.sockets,
            "architecture": processor.architecture,
            "flags": processor.flags,
        },
        "memory": {"total": hardware.memory_kb(root) * 1024, "physical_mb": None},
        "disks": [_disk(folder, size) for folder, size in hardware.disks(root).items()],
        "boot": {
            "current_boot_mode": "uefi" if (root / "firmware/efi").exists() else "bios",
            "pxe_interface": None,
        },
        "bmc_address": None,
    }
    pci_devices = [
        {
            "vendor_id": function.vendor_id,
            "product_id": function.product_id,
            "class": function.class_code,
            "revision": function.revision,
            "bus": function.address,
            "numa_node_id": str(-1 if function.numa_node is None else function.numa_node),
        }
        for function in functions.read_all(root)
    ]
    return {"inventory": inventory, "pci_devices": pci_devices, "boot_interface": None, "error": None}


def identity(root: Path) -> dict[str, Any]:
    """The part of the inventory that tells this machine from others. Only root may read the serial number."""
    dmi = root / "class/dmi/id"
    # Bridges, bonds and VLANs have no device, and the MACs of virtual functions come and go.
    nics = [nic for nic in sysfs.entries(root / "class/net") if (nic / "device").exists()]
    return {
        "interfaces": [_interface(root, nic) for nic in nics if not sysfs.link_name(nic / "device/physfn")],
        "system_vendor": {
            "manufacturer": sysfs.text(dmi / "sys_vendor"),
            "product_name": sysfs.text(dmi / "product_name"),
            "serial_number": sysfs.text(dmi / "product_serial"),
        },
    }


def _interface(root: Path, nic: Path) -> dict[str, Any]:
    speed = sysfs.number(nic / "speed")
    return {
        "name": nic.name,
        # A bond gives all its members one address.
        "mac_address": sysfs.text(nic / "bonding_slave/perm_hwaddr") or sysfs.text(nic / "address"),
        "ipv4_address": _ipv4_address(nic.name) if root == sysfs.REAL else None,
        "ipv6_address": _ipv6_address(root, nic.name),
        "has_carrier": sysfs.number(nic / "carrier") == 1,
        "speed_mbps": speed if speed and speed > 0 else None,
        "vendor": sysfs.text(nic / "device/vendor"),
        "product": sysfs.text(nic / "device/device"),
        "pci_address": sysfs.link_name(nic / "device"),
        "driver": sysfs.link_name(nic / "device/driver"),
    }


def _ipv4_address(name: str) -> str | None:
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
            reply = fcntl.ioctl(
                handle, _SIOCGIFADDR, struct.pack("256s", name.encode(errors="surrogateescape"))
            )
    except OSError:
        return None
    return socket.inet_ntoa(reply[20:24])


def _ipv6_address(root: Path, name: str) -> str | None:
    rows = (line.split() for line in (sysfs.text(sysfs.proc(root) / "net/if_inet6") or "").splitlines())
    return next((str(ipaddress.IPv6Address(int(row[0], 16))) for row in rows if row[-1] == name), None)


def _disk(folder: Path, size: int) -> dict[str, Any]:
    return {
        "name": f"/dev/{folder.name}",
        "size": size,
        "model": sysfs.text(folder / "device/model"),
        "vendor": sysfs.text(folder / "device/vendor"),
        "serial": sysfs.text(folder / "device/serial") or sysfs.text(folder / "serial"),
        "wwn": hardware.world_wide_name(folder),
        "rotational": sysfs.number(folder / "queue/rotational") == 1,
    }
