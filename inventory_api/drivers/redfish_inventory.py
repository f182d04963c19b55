"""Reading a machine's hardware from its Redfish documents, into the ramdisk's format."""

from collections.abc import Callable, Iterator
from typing import Any

Document = dict[str, Any]
_MOST_MEMBERS = 1024
_ARCHITECTURES = {"x86-64": "x86_64", "x86": "i686", "ARM-A64": "aarch64", "PowerISA": "ppc64le"}
# Redfish may give only a name for a function's PCI class.
_CLASSES = {"DisplayController": "030000", "ProcessingAccelerators": "120000", "NetworkController": "020000"}


class _Reader:
    def __init__(self, fetch: Callable[[str], Document | None]) -> None:
        self._fetch = fetch

    def follow(self, links: object) -> Iterator[Document]:
        """The parts that are fitted, from a list of links or a link to a collection."""
        if isinstance(links, dict):
            links = (self._document(links) or {}).get("Members")
        for link in links[:_MOST_MEMBERS] if isinstance(links, list) else ():
            if (part := self._document(link)) and _within(part, "Status").get("State") != "Absent":
                yield part

    def _document(self, link: object) -> Document | None:
        path = link.get("@odata.id") if isinstance(link, dict) else None
        # A path only: with a host in it, the password would be sent there.
        return self._fetch(path) if isinstance(path, str) and path.startswith("/redfish/") else None


def report(system: Document, fetch: Callable[[str], Document | None], bmc_address: str | None) -> Document:
    """`fetch` returns None for a document that the BMC does not have."""
    read = _Reader(fetch)
    dimms = list(read.follow(system.get("Memory")))
    total_gib = _number(_within(system, "MemorySummary").get("TotalSystemMemoryGiB"))
    mode = _within(system, "Boot").get("BootSourceOverrideMode")
    inventory = {
        "cpu": _cpu(system, list(read.follow(system.get("Processors")))),
        "memory": {
            "physical_mb": int(total_gib * 1024 or sum(_number(each.get("CapacityMiB")) for each in dimms))
        },
        "disks": list(_disks(read, system)),
        "interfaces": [_interface(nic) for nic in read.follow(system.get("EthernetInterfaces"))],
        "system_vendor": {
            "manufacturer": system.get("Manufacturer"),
            "product_name": system.get("Model"),
            "serial_number": system.get("SerialNumber"),
            "firmware": {"version": system.get("BiosVersion")},
        },
        "boot": {"current_boot_mode": {"UEFI": "uefi", "Legacy": "bios"}.get(str(mode))},
        "bmc_address": bmc_address,
    }
    found = {"inventory": inventory, "error": None}
    if dimms:
        found["dmi"] = {"memory": {"devices": [_dimm(each) for each in dimms]}}
    return found | ({"pci_devices": functions} if (functions := list(_pci(read, system))) else {})


def _cpu(system: Document, processors: list[Document]) -> Document:
    cpus = [each for each in processors if each.get("ProcessorType") in ("CPU", None)]
    summary, first = _within(system, "ProcessorSummary"), next(iter(cpus), {})
    threads = sum(_number(each.get("TotalThreads")) for each in cpus)
    return {
        "model_name": first.get("Model") or summary.get("Model"),
        "count": threads or summary.get("LogicalProcessorCount"),
        "socket_count": len(cpus) or summary.get("Count"),
        "architecture": _ARCHITECTURES.get(
            str(first.get("InstructionSet") or first.get("ProcessorArchitecture"))
        ),
    }


def _disks(read: _Reader, system: Document) -> Iterator[Document]:
    drives = [
        drive for each in read.follow(system.get("Storage")) for drive in read.follow(each.get("Drives"))
    ]
    if not drives:
        listed = (each.get("Devices") for each in read.follow(system.get("SimpleStorage")))
        drives = [
            each
            for devices in listed
            if isinstance(devices, list)
            for each in devices
            if isinstance(each, dict)
        ]
    for drive in drives:
        yield {
            "name": drive.get("Id") or drive.get("Name"),
            "size": drive.get("CapacityBytes"),
            "model": drive.get("Model"),
            "vendor": drive.get("Manufacturer"),
            "serial": drive.get("SerialNumber"),
            "rotational": {"HDD": True, "SSD": False}.get(str(drive.get("MediaType"))),
        }


def _interface(nic: Document) -> Document:
    return {
        "name": nic.get("Id"),
        "mac_address": nic.get("PermanentMACAddress") or nic.get("MACAddress"),
        "has_carrier": nic.get("LinkStatus") not in ("LinkDown", "NoLink"),
        "speed_mbps": nic.get("SpeedMbps"),
    }


def _dimm(dimm: Document) -> Document:
    return {
        "Locator": dimm.get("DeviceLocator") or dimm.get("Id"),
        "Size": f"{dimm.get('CapacityMiB')} MB",
        "Serial Number": dimm.get("SerialNumber"),
    }


def _pci(read: _Reader, system: Document) -> Iterator[Document]:
    for device in read.follow(system.get("PCIeDevices")):
        for function in read.follow(
            device.get("PCIeFunctions") or _within(device, "Links").get("PCIeFunctions")
        ):
            yield {
                "vendor_id": function.get("VendorId"),
                "product_id": function.get("DeviceId"),
                "class": function.get("ClassCode") or _CLASSES.get(str(function.get("DeviceClass"))),
                "bus": f"{device.get('Id')}/{function.get('Id')}",
            }


def _within(document: Document, key: str) -> Document:
    return value if isinstance(value := document.get(key), dict) else {}


def _number(value: Any) -> float:
    return value if type(value) in (int, float) else 0
