"""A guest's libvirt domain. It is built as a tree, so that text stays text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from accel_agent.pci.functions import parts_of
from compute_api.host.guests.folders import Folder
from compute_api.host.guests.hypervisor import NAME_PREFIX
from compute_api.host.guests.passthrough import Passed

_QEMU = "http://libvirt.org/schemas/domain/qemu/1.0"
_MOST_WITHOUT_IOMMU = 255  # Beyond this, interrupts must be remapped to reach a vCPU.
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
ElementTree.register_namespace("qemu", _QEMU)


def of(workload: Mapping[str, Any], folder: Folder, passed: Passed) -> str:
    guest = workload["guest"]
    domain = Element("domain", type=guest["virt_type"])
    _add(domain, "name", NAME_PREFIX + workload["uuid"])
    _add(domain, "uuid", workload["uuid"])
    _add(domain, "title", _NOT_XML.sub("\ufffd", workload["name"]))
    _add(domain, "memory", workload["memory_mb"], unit="MiB")
    _add(domain, "vcpu", workload["vcpus"], **({"cpuset": passed.cpus} if passed.cpus else {}))
    if nodes := passed.numa_nodes:  # Not strict: the ledger counts memory by host, so a node can be full.
        mode = "preferred" if len(nodes) == 1 else "interleave"
        _add(_add(domain, "numatune"), "memory", mode=mode, nodeset=",".join(map(str, nodes)))
    usual = "uefi" if passed.has_gpu or guest["keeps_uefi"] else "bios"
    is_uefi = guest["image"]["properties"].get("hw_firmware_type", usual) == "uefi"
    features = _machine(domain, folder, is_uefi=is_uefi)
    # Only a guest that cannot be migrated live gets the host's own CPU.
    mode = (
        "maximum" if guest["virt_type"] == "qemu" else "host-passthrough" if passed.mmio_mib else "host-model"
    )
    _add(_add(domain, "cpu", mode=mode), "topology", sockets=1, cores=workload["vcpus"], threads=1)
    devices = _add(domain, "devices")
    _disks(devices, folder, guest["image"]["format"])
    _basics(devices, folder, guest["nic"])
    _hostdevs(devices, passed)
    if workload["vcpus"] > _MOST_WITHOUT_IOMMU:
        _add(features, "ioapic", driver="qemu")
        _add(_add(devices, "iommu", model="intel"), "driver", intremap="on", eim="on", caching_mode="on")
    if passed.mmio_mib and is_uefi:
        _add(
            _add(devices, "controller", type="pci", index=0, model="pcie-root"),
            "pcihole64",
            passed.mmio_mib,
            unit="MiB",
        )
        line = _add(domain, f"{{{_QEMU}}}commandline")  # libvirt's own fwcfg refuses OVMF's names.
        for word in ("-fw_cfg", f"name=opt/ovmf/X-PciMmio64Mb,string={passed.mmio_mib}"):
            _add(line, f"{{{_QEMU}}}arg", value=word)
    return ElementTree.tostring(domain, encoding="unicode")


def relocated(xml: str, old: Path, new: Path) -> str:
    """For a live migration's target, where the disk is whole and builds on no image."""
    domain: Element = fromstring(xml)
    for disk in domain.iterfind("devices/disk"):
        for backing in disk.findall("backingStore"):
            backing.clear()
    for element in domain.iterfind("devices//*[@file]"):
        if (path := Path(element.attrib["file"])).parent == old:
            element.set("file", str(new / path.name))
    for element in domain.iterfind("os/nvram"):
        element.text = str(Folder(new).nvram)
    return ElementTree.tostring(domain, encoding="unicode")


def _add(parent: Element, tag: str, text: object = None, /, **attributes: object) -> Element:
    element = ElementTree.SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
    element.text = None if text is None else str(text)
    return element


def _machine(domain: Element, folder: Folder, *, is_uefi: bool) -> Element:
    boot = _add(domain, "os", **({"firmware": "efi"} if is_uefi else {}))
    _add(boot, "type", "hvm", arch="x86_64", machine="q35")
    if is_uefi:  # Secure Boot would refuse the GPU vendors' unsigned modules.
        _add(_add(boot, "firmware"), "feature", enabled="no", name="secure-boot")
        _add(boot, "nvram", folder.nvram)
    _add(boot, "boot", dev="hd")
    features = _add(domain, "features")
    for name in ("acpi", "apic"):
        _add(features, name)
    _add(domain, "clock", offset="utc")
    return features


def _disks(devices: Element, folder: Folder, base_format: str) -> None:
    """Every format is stated, so that nothing is guessed from what a guest has written."""
    root = _add(devices, "disk", type="file", device="disk")
    _add(root, "driver", name="qemu", type="qcow2", discard="unmap")
    _add(root, "source", file=folder.disk)
    backing = _add(root, "backingStore")
    if folder.base.exists():
        backing.set("type", "file")
        _add(backing, "format", type=base_format)
        _add(backing, "source", file=folder.base)
        _add(backing, "backingStore")
    _add(root, "target", dev="vda", bus="virtio")
    # No CD: some cloud kernels have no SATA driver.
    config = _add(devices, "disk", type="file", device="disk")
    _add(config, "driver", name="qemu", type="raw")
    _add(config, "source", file=folder.config_drive)
    _add(config, "target", dev="vdb", bus="virtio")
    _add(config, "readonly")


def _basics(devices: Element, folder: Folder, nic: Mapping[str, Any] | None) -> None:
    if nic:
        interface = _add(devices, "interface", type="bridge")
        _add(interface, "mac", address=nic["mac"])
        _add(interface, "source", bridge=nic["bridge"])
        _add(interface, "model", type="virtio")
        _add(interface, "rom", enabled="no")
    _add(_add(devices, "serial", type="pty"), "log", file=folder.console, append="on")
    _add(_add(devices, "channel", type="unix"), "target", type="virtio", name="org.qemu.guest_agent.0")
    _add(_add(devices, "rng", model="virtio"), "backend", "/dev/urandom", model="random")
    _add(_add(devices, "video"), "model", type="vga")  # Some images' boot loaders reset without one.
    _add(devices, "controller", type="usb", model="none")
    _add(devices, "memballoon", model="none")


def _hostdevs(devices: Element, passed: Passed) -> None:
    """The agent binds accelerators to vfio-pci itself, and leaves NVSwitches to libvirt."""
    for handle, address in (*passed.pci.items(), *((None, each) for each in passed.switches)):
        hostdev = _add(devices, "hostdev", mode="subsystem", type="pci", managed="no" if handle else "yes")
        _add(hostdev, "driver", name="vfio")
        parts = zip(("domain", "bus", "slot", "function"), parts_of(address), strict=True)
        _add(_add(hostdev, "source"), "address", **{name: f"0x{digits}" for name, digits in parts})
        if handle:
            _add(hostdev, "alias", name=f"ua-{handle}")
    for handle in passed.mdevs:
        hostdev = _add(
            devices, "hostdev", mode="subsystem", type="mdev", model="vfio-pci", managed="no", display="off"
        )
        _add(_add(hostdev, "source"), "address", uuid=handle)
