import json

import pytest

from accel_agent.pci import discovery, functions
from rackwright.simulator import hardware
from tests.harness.commands import rackwright


def scan(root):
    return [found.summary() for found in discovery.accelerators(functions.read_all(root))]


def test_the_command_needs_no_server(tmp_path):
    root = hardware.write(tmp_path, hardware.L4_SERVER, 1)
    found = json.loads(rackwright("accelerators", "scan", "--sysfs-root", root, "--json").stdout)
    same = {"vendor_id": "10de", "product_id": "27b8", "type": "GPU"}
    assert found == [
        {"address": "0000:12:00.0", "numa_node": 0, "nearest_nics": ["0000:11:00.0"], **same},
        {"address": "0000:92:00.0", "numa_node": 1, "nearest_nics": ["0000:91:00.0"], **same},
    ]
    assert "is not a sysfs" in rackwright("accelerators", "scan", "--sysfs-root", tmp_path, expect=2).stderr


def test_what_counts_as_an_accelerator(tmp_path):
    def add(address, *ids):
        return hardware.add_function(tmp_path, f"pci0000:00/{address}", *ids, -1)

    add("0000:01:00.0", "1a03", "2000", "030000")  # A BMC's display.
    add("0000:02:00.0", "10de", "1ac2", "068000")  # An NVSwitch.
    add("0000:03:00.1", "10de", "10f0", "040300")  # A GPU's audio.
    (add("0000:04:00.0", "10de", "2330", "030200") / "vendor").unlink()
    (add("0000:05:00.4", "10de", "2330", "030200") / "physfn").symlink_to("../0000:05:00.0")
    add("0000:06:00.0", "1002", "74a1", "120000")
    add("0000:07:00.0", "1da3", "1020", "120000")
    add("10000:01:00.0", "10DE", "20B0", "030200")
    assert [
        (each["address"], each["type"], each["product_id"], each["numa_node"]) for each in scan(tmp_path)
    ] == [
        ("0000:06:00.0", "GPU", "74a1", None),
        ("0000:07:00.0", "AICHIP", "1020", None),
        ("10000:01:00.0", "GPU", "20b0", None),
    ]


@pytest.mark.captures
@pytest.mark.parametrize(
    ("name", "function_count", "gpus"),
    [
        ("vm-p100", 29, [("0000:06:00.0", "15f8", None)]),
        ("desktop-gpu-with-audio", 43, [("0000:0a:00.0", "6758", None)]),
        ("server-i350-vfs", 82, []),
        ("vm-pci-domain-10000", 9, []),
    ],
)
def test_captured_machines(capture, name, function_count, gpus):
    root = capture(name)
    assert len(functions.read_all(root)) == function_count
    assert [(each["address"], each["product_id"], each["numa_node"]) for each in scan(root)] == gpus
