"""The real agent on a real kernel: vfio-pci, SR-IOV, resets and the guards."""

import sys

import pytest

from tests.harness.commands import ROOT
from tests.harness.waiting import until
from tests.rigs.conftest import SERVER

pytestmark = pytest.mark.rig

DEVICES = """-device pcie-root-port,id=rp0,chassis=1 -device nvme-subsys,id=s0
    -device nvme,bus=rp0,serial=NV1,subsys=s0,sriov_max_vfs=2,sriov_vq_flexible=4,sriov_vi_flexible=2
    -device pcie-root-port,id=rp1,chassis=2 -device edu,bus=rp1
    -device pcie-root-port,id=rp2,chassis=3
    -device edu,bus=rp2,addr=0.0,multifunction=on -device ich9-intel-hda,bus=rp2,addr=0.1
    -device pcie-root-port,id=rp3,chassis=4
    -blockdev null-co,node-name=d0,size=67108864,read-zeroes=on -device nvme,bus=rp3,serial=NV2,drive=d0"""
DRIVE, VF, OTHER_VF, SPARE = "0000:01:00.0", "0000:01:00.1", "0000:01:00.2", "0000:02:00.0"
CARD, AUDIO, DISK, NIC = "0000:03:00.0", "0000:03:00.1", "0000:04:00.0", "0000:00:10.0"
DEVICE_FILE = f"""devices:
- {{address: {DRIVE}, vfs: 2, passthrough: true, reset: true}}
- {{address: {CARD}, passthrough: true}}
- {{address: {DISK}, passthrough: true}}
- {{address: {NIC}, passthrough: true}}
"""
# VFIO_GROUP_GET_STATUS, whose first flag says that a guest could have the group.
IS_VIABLE = """import fcntl, os, struct, sys
for group in map(os.readlink, sys.argv[1:]):
    with open("/dev/vfio/" + os.path.basename(group), "rb+", 0) as file:
        print(fcntl.ioctl(file, 0x3B67, struct.pack("II", 8, 0))[4] & 1)
"""


def test_a_group_and_a_virtual_function_go_to_vfio_survive_a_reboot_and_come_back(lab):
    def start_agent(*options):
        agent = f"{sys.executable} -m rackwright agent --state-dir /run/kept/agent"
        agent += " --devices /run/kept/devices.yaml"
        guest.run(f"cd {ROOT}; {agent} {' '.join(options)} >>/run/kept/agent.log 2>&1 &")

    def drivers():
        links = guest.run(
            "cd /sys/bus/pci/devices; for each in *; do echo $each $(readlink $each/driver); done"
        )
        found = {
            words[0]: words[-1].rpartition("/")[2]
            for words in map(str.split, links.splitlines())
            if words[1:]
        }
        return [found.get(each) for each in (CARD, AUDIO, VF, OTHER_VF, SPARE, DRIVE, DISK, NIC)]

    def units():
        return {unit["address"]: unit for unit in lab.admin.units()}

    def bind(*addresses, **more):
        chosen = [units()[each] for each in addresses]
        arqs = lab.admin.ask_for(*({f"resources:{unit['resource_class']}": 1} for unit in chosen))
        return lab.admin.bind(arqs, chosen, "guest", **more)

    def are_viable():
        groups = " ".join(f"/sys/bus/pci/devices/{each}/iommu_group" for each in (CARD, VF))
        return guest.run(f"{sys.executable} -S /run/kept/viable.py {groups}").split() == ["1", "1"]

    lab.serve()
    guest, admin = lab.guest(DEVICES), lab.admin
    (guest.kept / "devices.yaml").write_text(DEVICE_FILE)
    (guest.kept / "viable.py").write_text(IS_VIABLE)
    start_agent("--name", "guest", "--url", f"https://{SERVER}:5050", "--join", admin.join_token())
    until(lambda: VF in units(), limit=400)
    untouched = [None, None, "nvme", "nvme", "virtio-pci"]
    own, taken = [None, "snd_hda_intel", None, *untouched], ["vfio-pci"] * 3 + untouched
    assert (drivers(), set(units())) == (own, {VF, OTHER_VF, CARD, DISK, NIC})

    assert "it carries routes, on eth0" in bind(NIC, expect=409)
    # It is held as a mount in another namespace would hold it, which the server cannot know yet.
    hold = f"import glob, os, time; name = glob.glob('/sys/bus/pci/devices/{DISK}/nvme/*/nvme*n1')[0]"
    hold += (
        "; os.open('/dev/' + os.path.basename(name), os.O_EXCL); print('held', flush=True); time.sleep(900)"
    )
    guest.run(f'{sys.executable} -S -c "{hold}" >/run/held 2>&1 &\nuntil [ -s /run/held ]; do sleep 1; done')
    outcome = bind(DISK, expect="any")
    assert "mounted or otherwise in use" in (
        admin.resolved(outcome)[0]["reason"] if len(outcome) == 36 else outcome
    )

    arqs = admin.resolved(bind(CARD, VF))
    assert [(arq["state"], arq["reason"]) for arq in arqs] == [("Bound", None)] * 2
    assert (drivers(), are_viable()) == (taken, True)

    guest.close(), guest.start()
    assert drivers() == own
    start_agent()
    until(lambda: drivers() == taken, limit=400)
    assert are_viable()

    group = f"/dev/vfio/$(basename $(readlink /sys/bus/pci/devices/{VF}/iommu_group))"
    holder = guest.run(f"exec 3<{group}; sleep 900 >/dev/null 2>&1 & echo $!")
    admin.unbind(*(arq["uuid"] for arq in arqs))
    assert f"sleep (pid {holder}) has /dev/vfio/" in until(lambda: units()[VF]["error"], limit=120)
    assert drivers()[2] == "vfio-pci"
    guest.run(f"kill {holder}")
    until(lambda: not any(units()[each]["unavailable"] for each in (CARD, VF)), limit=120)
    assert drivers() == own
    assert (
        guest.run(f"cd /sys/bus/pci/devices; cat {CARD}/driver_override {VF}/driver_override").split()
        == ["(null)"] * 2
    )
