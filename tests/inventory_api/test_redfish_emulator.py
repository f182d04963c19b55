"""Against sushy-tools' emulator, which shares no code with our simulator and changes power slowly."""

import json

import pytest

from tests.harness.commands import ROOT, free_port, peer
from tests.harness.waiting import until

pytestmark = pytest.mark.rig
SYSTEM = "27946b59-9e44-4fa7-8e91-f3527a1ef094"


@pytest.fixture
def database_url():
    return ""


def test_a_recorded_machine_is_inspected_through_the_emulator(site, admin, spawn, tmp_path):
    port = free_port()
    system = {"uuid": SYSTEM, "name": "lab", "power_state": "On", "nics": [{"mac": "52:54:00:77:00:01"}]}
    (tmp_path / "sushy.conf").write_text(
        f"SUSHY_EMULATOR_STATE_DIR = {str(tmp_path)!r}\nSUSHY_EMULATOR_FAKE_SYSTEMS = {[system]!r}\n"
    )
    emulator = spawn(
        "--fake",
        "--config",
        tmp_path / "sushy.conf",
        "-i",
        "127.0.0.1",
        "-p",
        port,
        program=[peer("sushy-emulator")],
    )
    emulator.says("Running on")
    bmc = f"http://127.0.0.1:{port}/redfish/v1/Systems/{SYSTEM}"

    admin.enrol("lab", {"redfish_address": f"http://127.0.0.1:{port}"})
    assert admin.provision("lab", "manage", "manageable")["power_state"] == "power on"
    admin.provision("lab", "inspect", "inspect wait")
    assert (
        until(lambda: (seen := site.anyone.get(bmc))["PowerState"] == "On" and seen)["Boot"][
            "BootSourceOverrideTarget"
        ]
        == "Pxe"
    )
    site.anyone.post("/v1/continue", json.loads((ROOT / "tests/data/callbacks/qemu-uefi.json").read_text()))
    assert admin.node_in("lab", "manageable")["properties"]["memory_mb"] == 2048
    assert site.anyone.get(bmc)["PowerState"] == "Off"

    admin.patch("/baremetal/v1/nodes/lab", [{"op": "add", "path": "/inspect_interface", "value": "redfish"}])
    node = admin.provision("lab", "inspect", "manageable")
    assert "The BMC failed to give" in str(node["driver_internal_info"]["inspection_warnings"])
    assert (node["properties"]["local_gb"], site.anyone.get(bmc)["PowerState"]) == (7, "Off")
