"""Real machines, against the answers that came with their captures."""

import re

import pytest

from accel_agent.pci import discovery, tree
from accel_agent.pci.settings import Settings
from scheduler import positions
from scheduler.closeness import wiring
from scheduler.positions import Level
from tests.accel_agent.machines import AUDIO, BRIDGE, ETHERNET, IB, NVME
from tests.harness.captures import captured

pytestmark = pytest.mark.captures


def brief(address):
    return address.removeprefix("0000:").removesuffix(".0").removesuffix(":00")


def told(survey):
    """As address/NUMA node>nearest NICs."""
    return " ".join(
        f"{brief(each.function.address)}/{each.function.numa_node}>{','.join(map(brief, each.nearest_nics))}"
        for each in survey.accelerators
    )


def each_of(*groups):
    return " ".join(f"{gpu}/{node}>{nics}" for gpus, node, nics in groups for gpu in gpus.split())


def wiring_of(survey):
    def position(device):
        function = device.function
        path = positions.path_of(function.address, function.numa_node, function.bridges)
        return positions.Position(function.address, path, device.fabric, tuple(device.links.items()))

    nics = [each for each in survey.devices if positions.RDMA_TRAIT in each.kind.traits]
    return wiring.of(tuple(map(position, survey.accelerators)), tuple(map(position, nics)))


@pytest.mark.parametrize(
    ("name", "function_count", "ids", "expected"),
    [
        ("nec-8ve-2ib", 28, "1bcf:001c", each_of(("1b 1c 1d 1e", 0, "1a"), ("3d 3f 40 41", 0, "3e"))),
        ("vm-pci-domain-10000", 9, "", ""),
        ("vm-p100", 29, "10de:15f8", "06/None>05"),
        ("desktop-gpu-with-audio", 43, "1002:6758", "0a/None>03,06,06:00.1,08"),
        ("laptop-iommu-groups", 23, "8086:46a6", "00:02/None>"),
        ("server-i350-vfs", 82, "", ""),
    ],
)
def test_sysfs(capture, name, function_count, ids, expected):
    survey = discovery.survey(discovery.machine_at(capture(name)))
    assert (len(survey.functions), told(survey)) == (function_count, expected)
    assert "".join({each.function.ids for each in survey.accelerators}) == ids
    assert [unit.withheld for each in survey.accelerators for unit in each.units if unit.withheld] == []


def test_iommu_groups(capture):
    survey = discovery.survey(discovery.machine_at(capture("laptop-iommu-groups")))
    assert [(each.kind.resource_class, each.details["iommu_group"]) for each in survey.devices] == [
        ("CUSTOM_IGPU", "0"),
        ("CUSTOM_NVME", "14"),
    ]


_P5 = [
    (f"{bus:x}", int(bus > 0x90), ",".join(f"{nic:x}" for nic in range(bus - 4, bus)))
    for bus in range(0x53, 0xCB, 0x11)
]
_P4D = [
    (f"{bus}:1c {bus}:1d", node, f"{bus}:1b") for bus, node in (("10", 0), ("20", 0), ("90", 1), ("a0", 1))
]
_FLAT = " ".join(f"00:{slot:x}" for slot in range(0x16, 0x1E))
_DGX2 = ("34 36 39 3b 57 59 5c 5e", 0, ""), ("b7 b9 bc be e0 e2 e5 e7", 1, "")
_MI300X = "0c/0>07 15/0>10 1e/0>19 69/0>64 9f/1>9a af/1>aa bf/1>ba df/1>da"
_AZURE = [(f"000{gpu}:00", n // 4, f"010{n + 1}:00") for n, gpu in enumerate("12389abc")]


@pytest.mark.parametrize(
    ("name", "function_count", "ids", "expected"),
    [
        ("hwloc-xml/aws-p5", 83, "10de:2330", each_of(*_P5)),
        ("hwloc-xml/aws-p4d", 27, "10de:20b0", each_of(*_P4D)),
        ("hwloc-xml/aws-g6", 21, "10de:27b8", each_of(("9f a1 a3 a5", 0, "96"), ("ae b0 b2 b4", 1, ""))),
        ("hwloc-xml/aws-p3dn", 15, "10de:1db5", each_of((_FLAT, None, "00:15"))),
        (
            "hwloc-xml/aws-g4dn-metal",
            15,
            "10de:1eb8",
            each_of(("18 19 35 36", 0, ""), ("e7 e8 f4 f5", 1, "c5")),
        ),
        ("hwloc-xml/dgx2", 28, "10de:1db8", each_of(*_DGX2)),
        ("nccl-xml/mi300x-8nic", 16, "1002:74a1", _MI300X),
        ("nccl-xml/azure-ndv5", 16, "????:????", each_of(*_AZURE)),
    ],
)
def test_topology_files(name, function_count, ids, expected):
    survey = discovery.described_in(captured(f"{name}.xml"), Settings())
    endpoints = [each for each in survey.functions if not each.class_code.startswith("0604")]
    assert (len(endpoints), told(survey)) == (function_count, expected)
    assert {(each.function.ids, each.kind.type) for each in survey.accelerators} == {(ids, "GPU")}


def test_the_dgx2s_gpus_are_linked_through_its_switches_and_sit_in_pairs():
    wired = wiring_of(discovery.described_in(captured("hwloc-xml/dgx2.xml"), Settings()))
    assert wired.depths.argmax(axis=1).tolist() == [number ^ 1 for number in range(16)]
    assert wired.levels.max() == Level.NVLINK


def test_distances_and_drawing_agree_with_nvidia_smi_and_lspci(machine):
    listing = captured("nvidia-smi/asus-esc8000a-lspci-tv.txt").read_text().splitlines()
    known = {
        "AD102GL": ("10de", "26b1", "030000"),
        "Audio": AUDIO,
        "ConnectX": IB,
        "X710": ETHERNET,
        "NVMe": NVME,
    }
    columns = {}  # Where each bridge of the current branch was drawn: its name and the bus below it.
    for line in listing:
        drawing, _, description = line.rpartition("  ") if not line.endswith("--") else (line, "", "")
        for step in re.finditer(r"\[0000:(\w\w)\]|(\w\w\.\d)(?:-\[(\w\w))?", drawing):
            columns = {column: each for column, each in columns.items() if column < step.start()}
            if step[1]:
                columns[step.start()], numa = (f"pci0000:{step[1]}", step[1]), int(step[1] >= "80")
                continue
            address = f"0000:{columns[max(columns)][1]}:{step[2]}"
            ids = next(
                (ids for word, ids in known.items() if word in description), ("1022", "14a4", "060000")
            )
            above = "/".join(name for name, _ in columns.values())
            machine.add(address, BRIDGE if step[3] else ids, numa=numa, above=above)
            columns[step.start()] = address, step[3]
    survey = machine.survey()
    assert told(survey) == each_of(("01 41", 0, "21,21:00.1"), ("c1 e1", 1, "81,81:00.1"))
    wired, names = wiring_of(survey), {0: "SYS", 1: "NODE"}
    ours = [
        [
            "X" if gpu == other else names[depth]
            for other, depth in enumerate([*wired.depths[gpu], *wired.nic_depths[gpu]])
        ]
        for gpu in range(4)
    ]
    matrix = captured("nvidia-smi/asus-esc8000a-topo-m.txt").read_text().splitlines()
    assert ours == [line.split()[1:9] for line in matrix[1:5]]
    drawn = tree.lines([each for each in survey.functions if each.class_code != BRIDGE[2]], lambda _: "")
    assert [line.rstrip() for line in drawn[:56]] == [line.rpartition("  ")[0] for line in listing[:56]]
