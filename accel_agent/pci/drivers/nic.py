"""Network cards. Those that do RDMA are told by their ids too, since their driver may not be loaded."""

from dataclasses import replace
from pathlib import Path

from accel_agent.pci.driver import Driver, Machine, Row
from accel_agent.pci.model import Device, Kind, PciFunction, Unit
from rackwright_common.host import sysfs
from scheduler.positions import NIC_CLASS, RDMA_TRAIT

_TRAITS = ("CUSTOM_PF", "CUSTOM_NIC_{vendor}_{product}")
_LAYERS: dict[str | None, str] = {"InfiniBand": "CUSTOM_INFINIBAND", "Ethernet": "CUSTOM_ROCE"}


class Nic(Driver):
    rows = (
        Row("15b3", ".*", "02|0c06", "NIC", NIC_CLASS, _TRAITS),  # Mellanox.
        Row("1d0f", "efa.", "02", "NIC", NIC_CLASS, _TRAITS),  # AWS EFA. ENA, of the same class, is plain.
        Row(".*", ".*", "020[78]|0c06", "NIC", NIC_CLASS, _TRAITS),  # InfiniBand and Omni-Path.
    )
    _ANY = Row(".*", ".*", "02", "NIC", NIC_CLASS, _TRAITS)

    def classify(self, function: PciFunction) -> Kind | None:
        if not function.class_code.startswith(("02", "0c06")):
            return None
        if kind := super().classify(function) or (self._ANY.kind_of(function) if function.is_rdma else None):
            return replace(kind, traits=kind.traits | {RDMA_TRAIT})
        return self._ANY.kind_of(function) if function.class_code.startswith("0200") else None

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        self.examine_virtual(device.whole, folder)
        for adapter in sysfs.entries(folder / "infiniband")[:1]:
            device.serial, ports = sysfs.text(adapter / "node_guid"), sysfs.entries(adapter / "ports")
            device.whole.traits.update(
                filter(None, (_LAYERS.get(sysfs.text(port / "link_layer")) for port in ports))
            )
            states = list(filter(None, (sysfs.text(port / "state") for port in ports)))
            may_be_down = machine.settings.rule_for(device.function).passthrough  # A guest brings it up.
            if states and not any("ACTIVE" in state for state in states) and not may_be_down:
                device.whole.withheld = f"its port's state is {states[0].rpartition(' ')[2]}"

    def examine_virtual(self, unit: Unit, folder: Path) -> None:
        for adapter in sysfs.entries(folder / "infiniband")[:1]:
            unit.variables, unit.shared_nodes = {"NCCL_IB_HCA": adapter.name}, ("/dev/infiniband/rdma_cm",)


NAME = "nic"
DRIVER = Nic
