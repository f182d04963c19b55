"""Generated trees. Real machines are in test_captured_machines.py."""

import json

import pytest

from accel_agent.pci.drivers.amd import Amd
from rackwright.simulator import hardware
from tests.accel_agent.machines import AUDIO, ETHERNET, GPU, IB, NVME, at, put
from tests.harness.commands import rackwright


def test_the_commands_need_no_server(tmp_path):
    root = hardware.write(tmp_path, hardware.L4_SERVER, 1)
    found = json.loads(rackwright("accelerators", "scan", "--sysfs-root", root, "--json").stdout)
    same = {"vendor_id": "10de", "product_id": "27b8", "type": "GPU"}
    assert found == [
        {"address": "0000:12:00.0", "numa_node": 0, "nearest_nics": ["0000:11:00.0"], **same},
        {"address": "0000:92:00.0", "numa_node": 1, "nearest_nics": ["0000:91:00.0"], **same},
    ]
    drawn = rackwright("accelerators", "topology", "--sysfs-root", root).stdout.splitlines()
    assert [line.partition("  NIC")[0].partition("  GPU")[0] for line in drawn] == [
        "-+-[0000:10]---01.0-[11-12]--+-00.0",
        " |                           \\-00.0",
        " \\-[0000:90]---01.0-[91-92]--+-00.0",
        "                             \\-00.0",
    ]
    assert drawn[1].endswith("(0000:12:00.0, NUMA 0)")
    assert "is not a sysfs" in rackwright("accelerators", "scan", "--sysfs-root", tmp_path, expect=2).stderr


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ("10de 2330 030200", "nvidia GPU PGPU CUSTOM_NVIDIA_2330"),
        ("10de 26b1 030000", "nvidia GPU PGPU CUSTOM_NVIDIA"),
        ("1002 74a1 120000", "amd GPU PGPU CUSTOM_AMD_74A1"),
        ("1002 740f 038000", "amd GPU PGPU CUSTOM_AMD"),
        ("1002 164e 030000", "amd GPU CUSTOM_IGPU CUSTOM_AMD_164E"),
        ("8086 0bd5 038000", "intel_gpu GPU PGPU CUSTOM_INTEL_0BD5"),
        ("1da3 1020 120000", "gaudi AICHIP CUSTOM_AICHIP CUSTOM_GAUDI_1020"),
        ("19e5 d802 120000", "ascend AICHIP CUSTOM_AICHIP CUSTOM_ASCEND_D802"),
        ("8086 09c4 120000", "intel_fpga FPGA FPGA CUSTOM_FPGA_INTEL_PAC_ARRIA10"),
        ("10ee 5005 120000", "xilinx_fpga FPGA FPGA CUSTOM_FPGA_XILINX"),
        ("8086 37c8 0b4000", "qat QAT CUSTOM_QAT CUSTOM_QAT_37C8"),
        ("15b3 101d 020000", "nic NIC CUSTOM_NIC CUSTOM_RDMA"),
        ("1d0f efa1 020000", "nic NIC CUSTOM_NIC CUSTOM_RDMA"),
        ("8086 1572 020000", "nic NIC CUSTOM_NIC CUSTOM_PF"),
        ("144d a808 010802", "nvme NVME CUSTOM_NVME CUSTOM_NVME_144D_A808"),
        ("1e52 b140 120000", "processor AICHIP CUSTOM_AICHIP CUSTOM_PCI_1E52_B140"),
        ("1a03 2000 030000", None),  # BMCs' displays.
        ("102b 0536 030000", None),
        ("19e5 1711 030000", None),
        ("1002 515e 030000", None),
        ("1d0f 1111 030000", None),
        ("10de 22a3 068000", None),  # An NVSwitch.
        ("10de 22ba 040300", None),  # A GPU's audio.
        ("10de 22b1 060400", None),  # A Grace CPU's bridge.
        ("8086 a370 028000", None),  # Wi-Fi.
    ],
)
def test_what_each_function_is_taken_for(machine, ids, expected):
    machine.add(at(1), ids.split())
    found = [
        (each.driver, each.kind.type, each.kind.resource_class, each.kind.traits)
        for each in machine.survey().devices
    ]
    if expected is None:
        assert found == []
    else:
        [(*names, traits)], (*wanted, trait) = found, expected.split()
        assert (names, trait in traits) == (wanted, True)


def test_the_device_file_adds_a_device_by_id_and_hides_another(machine):
    machine.add(at(1), ("1234", "11e8", "00ff00")), machine.add(at(2)), machine.add(at(3))
    machine.configure(
        {"id": "1234:11E8", "resource_class": "CUSTOM_EDU", "traits": ["CUSTOM_LAB"]},
        {"address": "02:00.0", "ignore": True},
        {"address": "09:00.0"},
    )
    survey = machine.survey()
    assert [(each.function.address, each.kind.resource_class) for each in survey.accelerators] == [
        (at(1), "CUSTOM_EDU"),
        (at(3), "PGPU"),
    ]
    assert survey.devices[0].kind.traits == {"CUSTOM_LAB", "CUSTOM_PCI_1234_11E8"}
    assert survey.notes == ["The entry for 0000:09:00.0 in the device file matches nothing."]


def test_a_five_digit_domain_is_listed_and_cannot_go_to_a_guest(machine):
    machine.add("10001:01:00.0", ("10DE", "20B0", "030200"), group=1)
    machine.configure({"id": "10de:20b0", "passthrough": True})
    [unit] = machine.devices()["10001:01:00.0"].units
    assert (unit.withheld, "five digits" in unit.obstacle) == (None, True)


def test_an_unknown_numa_node_is_not_node_zero_and_makes_no_nic_near(machine):
    for bus, ids, numa in ((1, GPU, -1), (2, IB, -1), (3, IB, 0), (4, GPU, 8), (5, IB, 8)):
        machine.add(at(bus), ids, numa=numa, above=f"pci0000:{bus:02x}")
    found = [(each.function.numa_node, each.nearest_nics) for each in machine.survey().accelerators]
    assert found == [(None, []), (8, [at(5)])]


def test_a_function_that_cannot_be_read_or_a_driver_that_fails_hides_no_other(machine, monkeypatch):
    def examine(self, device, *_):
        if device.function.address == at(3):
            raise KeyError("oops")

    monkeypatch.setattr(Amd, "examine", examine)
    (machine.add(at(1)) / "vendor").unlink()
    machine.add(at(2), ("ffff", "ffff", "ffffff"))
    machine.add(at(3), ("1002", "74a1", "120000")), machine.add(at(4), ("1002", "74a1", "120000"))
    (machine.add(at(5)) / "numa_node").write_bytes(b"\xff\0")
    assert {address: each.units[0].withheld for address, each in machine.devices().items()} == {
        at(3): "the amd driver failed on it: KeyError('oops')",
        at(4): None,
        at(5): None,
    }
    monkeypatch.setattr(Amd, "classify", lambda *_: 1 / 0)
    assert machine.devices()[at(5)].driver == "nvidia"


def test_slot_group_and_link_are_recorded_and_a_narrow_link_is_flagged(machine):
    def link(width, speed):
        now = {"current_link_width": width, "current_link_speed": f"{speed} GT/s PCIe"}
        return now | {"max_link_width": 16, "max_link_speed": "32.0 GT/s PCIe"}

    machine.add(at(1), group=7, files=link(16, 2.5))  # An idle GPU.
    machine.add(at(2), files=link(4, 32.0))
    machine.add(at(3), IB, files=link(16, 8.0))
    put(machine.add(at(4), files=link(8, 32.0)).parent, {"max_link_width": 8})  # A narrow slot.
    put(machine.root, {"bus/pci/slots/3/address": "0000:01:00"})
    first, *_ = found = machine.survey().devices
    assert (first.slot, first.details) == (
        "3",
        {"iommu_group": "7", "link_width": "x16", "link_speed": "32 GT/s"},
    )
    assert [(each.degraded, "CUSTOM_LINK_DEGRADED" in each.whole.traits) for each in found] == [
        (None, False),
        ("its link has 4 of 16 lanes", True),
        ("its link runs at 8 of 32 GT/s", True),
        (None, False),
    ]


def test_a_card_is_offered_whole_or_as_its_virtual_functions_but_never_both(machine):
    machine.add(at(1), IB), machine.add(at(2), IB), machine.add(at(3))
    machine.set_vfs(at(1), 3), machine.set_vfs(at(3), 8)
    divided, whole, gpu = machine.survey().devices
    assert [
        (unit.address, "CUSTOM_VF" in unit.traits, "CUSTOM_PF" in unit.traits) for unit in divided.units
    ] == [(f"0000:01:01.{number}", True, False) for number in range(3)]
    assert [unit.address for unit in whole.units] == [at(2)]
    assert ["without a vgpu_type" in unit.withheld for unit in gpu.units] == [True]


def test_vgpus_on_virtual_functions_are_capped_for_each_card(machine):
    machine.add(at(1)), machine.add(at(2))
    machine.set_vfs(at(1), 16)
    for number in range(16):
        machine.add_mdev_type(f"0000:01:{1 + number // 8:02x}.{number % 8}", "A100-20C", 1, "max_instance=4")
    table = "ID    : vGPU Name\n1145  : NVIDIA L40S-1B\n1153  : NVIDIA L40S-12Q"
    machine.set_vfs(at(2), 32, {"nvidia/creatable_vgpu_types": table, "nvidia/current_vgpu_type": 0})

    def offered(**second):
        machine.configure({"address": at(1), "vgpu_type": "nvidia-222"}, {"address": at(2), **second})
        return [
            [unit.withheld or unit.handle_type for unit in each.units] for each in machine.survey().devices
        ]

    assert offered(vgpu_type="NVIDIA L40S-12Q", vgpus=4) == [["MDEV"] * 4, ["PCI"] * 4]
    assert "CUSTOM_NVIDIA_2330_L40S_12Q" in machine.devices()[at(2)].units[0].traits
    assert offered(vgpu_type=1153)[1] == ["the device file must say how many vgpus fit on it"]
    assert offered(vgpu_type="L4", vgpus=2)[1] == [
        "it has no vGPU type L4. It has: NVIDIA L40S-1B, NVIDIA L40S-12Q"
    ]


def test_a_xilinx_card_with_two_functions_is_one_device(machine):
    machine.add(at(1), ("10ee", "5004", "120000")), machine.add(at(1, 1), ("10ee", "5005", "120000"))
    assert list(machine.devices()) == [at(1, 1)]


def test_amd_gpus_give_their_uuid_hive_and_errors(machine):
    files = {
        "unique_id": "ab12",
        "mem_info_vram_total": 192 * 2**30,
        "xgmi_hive_info/xgmi_hive_id": 77,
        "ras/umc_err_count": "ue: 2\nce: 5",
        "drm/renderD128/dev": "226:128",
    }
    machine.add(at(1), ("1002", "74a1", "120000"), files=files)
    [found] = machine.survey().devices
    assert (found.serial, found.fabric, found.details["memory_mb"]) == ("ab12", "xgmi 77", "196608")
    assert found.whole.variables == {"ROCR_VISIBLE_DEVICES": "GPU-ab12"}
    assert (found.whole.nodes, found.whole.shared_nodes) == (["/dev/dri/renderD128"], ("/dev/kfd",))
    assert [fault.message for fault in found.faults] == ["uncorrectable ECC errors: 2"]


def test_what_the_host_needs_can_never_go_to_a_guest(machine):
    machine.add(at(1), group=1, files={"boot_vga": 1})
    machine.add(at(2), NVME, group=2), machine.add_disk(at(2), "nvme0n1", mounted=True)
    machine.add(at(3), ETHERNET, group=3), machine.add_interface(at(3), "eth0", route="00FFFFFF")
    machine.add(at(4))
    machine.add(at(5), group=5), machine.add(at(6), ETHERNET, group=5)
    machine.add(at(7), group=7), machine.add(at(7, 1), AUDIO, group=7)
    machine.configure(*({"address": at(bus), "passthrough": True} for bus in (1, 2, 3, 4, 5, 7)))
    units = [machine.devices()[at(bus)].units[0] for bus in (1, 2, 3, 4, 5, 7)]
    assert [unit.obstacle and unit.obstacle.partition(". ")[0] for unit in units] == [
        "it is the boot display",
        "its disk nvme0n1 is mounted or otherwise in use",
        "it carries routes, on eth0",
        "it is in no IOMMU group",
        "its IOMMU group also holds 0000:06:00.0, which may not be passed through with it",
        None,
    ]
    assert ["CUSTOM_PASSTHROUGH" in unit.traits for unit in units] == [False] * 5 + [True]
    assert [bool(unit.withheld) for unit in units] == [False, True, False, False, False, False]


def test_two_cards_in_one_iommu_group_are_offered_once(machine):
    machine.add(at(1), group=1), machine.add(at(2), group=1)
    machine.add(at(3), IB, group=3), machine.add(at(3, 1), IB, group=3)
    machine.configure({"id": "10de:2330", "passthrough": True}, {"address": at(3, 1), "passthrough": True})
    assert [each.units[0].withheld for each in machine.survey().devices] == [
        None,
        "it goes with 0000:01:00.0, which is in the same IOMMU group",
        "it goes with 0000:03:00.1, which is in the same IOMMU group",
        None,
    ]


def test_disks_and_plain_nics_are_offered_only_if_listed(machine):
    for bus, ids in enumerate((GPU, IB, ETHERNET, NVME, NVME), 1):
        machine.add(at(bus), ids)
    machine.configure({"address": at(5)})
    assert [each.is_offered for each in machine.survey().devices] == [
        True,
        True,
        False,
        False,
        True,
    ]


def test_an_ignored_card_keeps_its_number_and_one_on_vfio_loses_it(machine):
    for bus, driver in enumerate(("xe", "vfio-pci", "xe"), 1):
        machine.add(at(bus), ("8086", "0bd5", "038000"), driver=driver)
    machine.configure({"address": at(1), "ignore": True})
    assert machine.devices()[at(3)].whole.variables["ZE_AFFINITY_MASK"] == "1"


def test_an_amd_gpu_with_a_process_queue_is_busy(machine):
    for bus in (1, 2):
        machine.add(at(bus), ("1002", "74a1", "120000"))
        node = {"gpu_id": 70 + bus, "properties": f"location_id {bus << 8}\ndomain 0"}
        put(machine.root / f"class/kfd/kfd/topology/nodes/{bus}", node)
    put(machine.root, {"class/kfd/kfd/proc/42/queues/0/gpuid": 72})
    assert [each.whole.busy for each in machine.survey().devices] == [None, "processes are running on it"]


def test_what_cannot_be_reset_is_withheld_before_anybody_has_used_it(machine):
    machine.add(at(1), files={"boot_vga": 1}), (machine.add(at(2)) / "reset").unlink()
    machine.configure({"id": "10de:2330", "reset": True})
    assert [each.whole.withheld for each in machine.survey().devices] == [
        "the device file asks to reset it, and it is the boot display",
        "the device file asks to reset it, and the kernel cannot do that",
    ]


def test_an_fpgas_virtual_functions_cannot_be_programmed(machine):
    machine.add(at(1), ("8086", "09c4", "120000")), machine.set_vfs(at(1), 2)
    machine.configure({"address": at(1), "program": True})
    assert ["CUSTOM_FPGA_PROGRAMMABLE" in unit.traits for unit in machine.devices()[at(1)].units] == [
        False
    ] * 2


def test_a_gpu_off_its_vendors_driver_is_only_for_guests_and_has_no_number(machine):
    for bus, driver in enumerate(("nouveau", None, "nvidia"), 1):
        machine.add(at(bus), driver=driver)
    found = [each.whole for each in machine.survey(ask_vendors=True).devices]
    assert [
        ("CUSTOM_GUEST_ONLY" in each.traits, each.variables.get("CUDA_VISIBLE_DEVICES")) for each in found
    ] == [
        (True, None),
        (True, None),
        (False, "0"),
    ]


def test_an_rdma_port_that_is_down_is_withheld(machine):
    for function, (state, layer) in enumerate((("1: DOWN", "InfiniBand"), ("4: ACTIVE", "Ethernet"))):
        put(
            machine.add(at(1, function), IB) / "infiniband/mlx5_0/ports/1",
            {"state": state, "link_layer": layer},
        )
    down, up = (each.whole for each in machine.survey().devices)
    assert (down.withheld, up.withheld) == ("its port's state is DOWN", None)
    assert (down.traits - up.traits, up.traits - down.traits) == ({"CUSTOM_INFINIBAND"}, {"CUSTOM_ROCE"})


def test_an_entry_for_an_address_beats_an_earlier_one_for_an_id(machine):
    machine.add(at(1)), machine.add(at(2))
    machine.configure({"id": "10de:2330", "reset": True}, {"address": at(1), "ignore": True})
    assert list(machine.devices()) == [at(2)]
