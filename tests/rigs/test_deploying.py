"""The real ramdisk writes Debian on an emulated machine, which then boots it."""

import hashlib
import json
import subprocess
import time
from contextlib import closing

import pytest

from rackwright.simulator import disks
from rackwright.simulator.redfish import RedfishServer, System
from rackwright_common.remote import direct_session
from tests.harness.commands import ROOT, openstack, rackwright, run
from tests.harness.deploying import serving
from tests.harness.ipmi import PASSWORD
from tests.harness.site import write_files
from tests.harness.waiting import until
from tests.rigs.conftest import LEASING, PXE_MAC, SERVER
from tests.rigs.test_real_ramdisk import inspect_with_the_stock_client

pytestmark = pytest.mark.rig
DEBIAN = ROOT / ".ramdisk/debian.qcow2"
GREETING = {"user_data": '#!/bin/sh\necho "I am $(hostname), on $(findmnt -no SOURCE /)." >/dev/ttyS0\n'}


def wait_for(check, limit=900):
    return until(lambda: check() or time.sleep(1), limit)


def settled(lab, name, state):
    wait_for(lambda: not lab.admin.node(name)["target_provision_state"])
    return lab.admin.node_in(name, state)


def upload(lab, path):
    with path.open("rb") as file:
        lab.admin.upload("debian", file)


def partitions(path):
    listed = subprocess.run(["sfdisk", "--json", path], capture_output=True, text=True).stdout
    return len(json.loads(listed)["partitiontable"]["partitions"]) if listed else None


def test_a_blank_machine_is_inspected_deployed_and_wiped_by_the_stock_client(lab):
    def node(*words):
        return openstack(lab.state_dir, "baremetal", "node", *words, as_json=False)

    lab.serve(LEASING)
    inspect_with_the_stock_client(lab, machine := lab.machine(uefi=False), "bios")
    run(["qemu-img", "convert", DEBIAN, raw := lab.folder / "debian.raw"])
    upload(lab, raw)
    node("provide", "lab", "--wait")
    node(
        "set",
        "lab",
        "--instance-info",
        "image_source=debian",
        "--property",
        'root_device={"serial": "VD0001"}',
    )
    node("deploy", "lab", "--config-drive", json.dumps(GREETING))
    assert settled(lab, "lab", "active")["power_state"] == "power on"
    assert machine.commands[3:] == [
        "set boot pxe",
        "set power 1",
        "set power 0",
        "set boot default",
        "set power 1",
    ]
    wait_for(lambda: "I am lab, on /dev/vda2." in lab.console)
    assert [partitions(machine.folder / name) for name in ("vda", "nvme")] == [3, None]

    node("undeploy", "lab")
    assert settled(lab, "lab", "available")["instance_info"] == {}
    assert (machine.powered, partitions(machine.folder / "vda")) == (False, None)
    assert lab.neighbour("again").lease(PXE_MAC) is None


def test_a_machine_goes_from_its_first_power_on_to_a_converged_host(lab):
    discovery = "[processing]\nnode_not_found_hook = enroll\n[discovery]\nenroll_node_driver = ipmi\n"
    lab.serve(LEASING, config=f"{discovery}bmc_networks = 10.77.0.0/24\n")
    lab.upload_ramdisk()
    upload(lab, DEBIAN)
    rackwright("agent", "bundle", "--state-dir", lab.state_dir)
    motd = "/etc/motd: {file.managed: [contents: '{{ grains.os }} on {{ grains.id }}']}"
    write_files(lab.state_dir / "states", {"top.sls": "base: {'*': [motd]}", "motd.sls": motd})
    settings = {"name": "sn1", "driver_info/ipmi_username": "admin", "driver_info/ipmi_password": PASSWORD}
    actions = [{"op": "set-attribute", "args": [f"/{path}", value]} for path, value in settings.items()]
    actions.append({"op": "deploy", "args": {"image": "debian", "allow": ["SN0001"], "enable": True}})
    lab.admin.post("/baremetal/v1/inspection_rules", {"actions": actions})

    machine, began = lab.machine(uefi=True), time.monotonic()
    machine.chassis("set", "power", "1")
    wait_for(lambda: lab.admin.request("GET", "/baremetal/v1/nodes/sn1", expect="any").ok)
    node = settled(lab, "sn1", "active")
    wait_for(lambda: lab.admin.get("/placement/hosts/sn1", expect="any").get("enabled"))
    print(f"From power-on to a converged host: {time.monotonic() - began:.0f} s.")
    print(*(f"{each['first_at']} {each['message'][:100]}" for each in lab.admin.events("sn1")), sep="\n")

    host = lab.admin.host("sn1")
    assert (lab.admin.standing("sn1")["converged"], lab.admin.node("sn1")["instance_uuid"]) == (
        True,
        host["uuid"],
    )
    assert [each["uuid"] for each in lab.admin.get("/baremetal/v1/nodes")["nodes"]] == [node["uuid"]]
    job = lab.admin.execute("sn1", "cmd.run", "cat /etc/motd; findmnt -no SOURCE /")
    assert lab.admin.result(job, "sn1")["returned"].splitlines() == ["Debian on sn1", "/dev/nvme0n1p2"]
    assert lab.admin.hosts_for({"VCPU": 1}, dry_run=True) == ["sn1"]
    assert "rwj_" not in lab.console


class CdMachine:
    """Behind a Redfish BMC. Its firmware never tries the network first."""

    def __init__(self, lab, *, uefi):
        self._command, self._folder, self._qemu = lab.qemu(uefi=uefi), lab.folder / "machine", None
        self.bmc = System("cd", "secret", "SN0001", [], on_other_boot=self._boot, on_power_off=self.close)

    def _boot(self, url):
        drive = ""
        if url:
            with direct_session() as session:
                (self._folder / "cd").write_bytes(session.get(url, timeout=300).content)
            drive = "-drive if=none,id=cd,media=cdrom,format=raw,file=cd -device ide-cd,drive=cd,bootindex=1"
        self._qemu = subprocess.Popen(["sh", "-c", f"NIC=9; exec {self._command} {drive}"], cwd=self._folder)

    def close(self):
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()


@pytest.mark.parametrize("mode", ["bios", "uefi"])
def test_a_virtual_cd_boots_the_ramdisk(lab, mode):
    lab.serve(LEASING, config=f"[deploy]\ndefault_boot_mode = {mode}\n")
    lab.upload_ramdisk()
    with closing(RedfishServer()) as bmcs, closing(CdMachine(lab, uefi=mode == "uefi")) as machine:
        lab.admin.enrol("cd", bmcs.add(machine.bmc), boot_interface="redfish-virtual-media")
        lab.admin.provision("cd", "manage", "manageable")
        lab.admin.put("/baremetal/v1/nodes/cd/states/provision", {"target": "inspect"})
        assert f"boot_mode:{mode}" in settled(lab, "cd", "manageable")["properties"]["capabilities"]
        assert machine.bmc.commands == ["InsertMedia", "Cd", "On", "EjectMedia", "ForceOff"]
        assert "snponly" not in lab.server.output
        if mode == "uefi":
            fail_on_a_wrong_checksum(lab)
        else:
            erase_a_whole_disk(lab)
        assert (machine.bmc.powered, machine.bmc.cd) == (False, None)


def fail_on_a_wrong_checksum(lab):
    retries = "%default% ipa-image-download-connection-retries=0"
    lab.admin.patch(
        "/baremetal/v1/nodes/cd",
        [{"op": "add", "path": "/driver_info/kernel_append_params", "value": retries}],
    )
    lab.admin.provision("cd", "provide", "available")
    with serving(lab.folder, {"a.raw": (content := disks.image(2**20))}, SERVER) as web:
        order = {"image": f"{web}/a.raw?signature=hush", "checksum": "0" * 64}
        lab.admin.post("/baremetal/v1/nodes/cd/deployment", order | {"configdrive": {"user_data": "hush"}})
        error = settled(lab, "cd", "deploy failed")["last_error"]
    assert error.startswith("The step 'write image' failed: The ramdisk says: Error verifying image checksum")
    assert hashlib.sha256(content).hexdigest() in error
    rackwright("node", "logs", "cd", "-o", logs := lab.folder / "logs.tar.gz", "--state-dir", lab.state_dir)
    logged = run(["tar", "-xOzf", logs, "--wildcards", "*ironic-python-agent.log"]).stdout
    assert ("ImageChecksumError" in logged, "hush" in logged + error) == (True, False)


def erase_a_whole_disk(lab):
    for name in ("vda", "nvme"):
        (lab.folder / "machine" / name).write_bytes(b"data" * 2**24)
    run(["sfdisk", "--quiet", nvme := lab.folder / "machine/nvme"], input="label: gpt\n,\n")
    before = nvme.read_bytes()
    kept = [{"op": "add", "path": "/properties/skip_block_devices", "value": [{"name": "/dev/nvme0n1"}]}]
    lab.admin.patch("/baremetal/v1/nodes/cd", kept)
    steps = [{"interface": "deploy", "step": step} for step in ("erase_devices_metadata", "erase_devices")]
    lab.admin.put("/baremetal/v1/nodes/cd/states/provision", {"target": "clean", "clean_steps": steps})
    assert settled(lab, "cd", "manageable")["last_error"] is None
    assert (set((lab.folder / "machine/vda").read_bytes()), nvme.read_bytes() == before) == ({0}, True)
