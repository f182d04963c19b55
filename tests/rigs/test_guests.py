"""Guests under real libvirtd and QEMU, driven by the stock client."""

import re
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from scheduler.vocabulary import RUNS_GUESTS
from tests.harness.commands import ROOT, openstack, rackwright
from tests.harness.waiting import until
from tests.rigs.conftest import SERVER
from tests.rigs.guest import ADDRESS
from tests.rigs.hypervisors import BRIDGE, LIBVIRTD, Hypervisor, uri_of

pytestmark = pytest.mark.rig

IMAGE = ROOT / ".ramdisk/tiny.qcow2"
HOST = "OS-EXT-SRV-ATTR:host"
NAME = "</title><devices>&amp; 'é'"
USER_DATA = """#!/bin/sh
echo 'Hello from <user> & "data".'
echo booted >>/disk/boots
count=0
while sleep 1; do count=$((count + 1)); echo $count >/count.new; mv /count.new /count; done
"""
STRANGER = """<domain type='qemu'>
<name>rackwright-stranger</name><memory>32768</memory><os><type>hvm</type></os></domain>"""
EMULATED = "[DEFAULT]\nservice_down_time = 600\n[libvirt]\nvirt_type = qemu\n"
EDU = """-device pcie-root-port,id=rp0,chassis=1 -device edu,bus=rp0 -device pcie-root-port,id=rp1,chassis=2
    -blockdev null-co,node-name=d0,size=17179869184,read-zeroes=on -device nvme,bus=rp1,serial=NV,drive=d0"""


@pytest.fixture
def open_folder():
    """QEMU's own user must get in."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def pair(open_folder, lab):
    lab.serve(
        config=f"{EMULATED}bridge = {BRIDGE}\nsubnet = 10.77.0.0/24\n"
        f"address_range = 10.77.0.100-10.77.0.199\nlive_migration_uri = {uri_of(open_folder / '%s')}\n"
    )
    hosts = {name: Hypervisor(lab, open_folder / name, number) for number, name in enumerate("ab", 1)}
    for host in hosts.values():
        host.boot("--url", f"https://{SERVER}:5050", "--join", lab.admin.join_token())
    until(lambda: guest_hosts(lab.admin) == ["a", "b"])
    yield hosts
    for host in hosts.values():
        host.lose_power()


def guest_hosts(admin):
    found = admin.get(f"/placement/resource_providers?required={RUNS_GUESTS}")["resource_providers"]
    return sorted(each["name"] for each in found)


def ask(address, script):
    def answer():
        with suppress(OSError), socket.create_connection((address, 23), timeout=10) as shell:
            shell.sendall(f"{script}; exit\n".encode())
            return shell.makefile().read().strip()

    return until(answer, limit=240)


def settled(admin, uuid, status):
    def at_rest():
        server = admin.server(uuid)
        assert server["status"] != "ERROR", admin.story(uuid)
        return server["status"] == status and not server["OS-EXT-STS:task_state"] and server

    return until(at_rest, limit=180)


def test_a_guest_boots_answers_is_resized_migrates_live_and_cold_and_is_deleted(lab, pair, tmp_path):
    def client(*arguments):
        return openstack(lab.state_dir, *arguments, as_json=False).stdout

    admin = lab.admin
    (tmp_path / "user-data").write_text(USER_DATA)
    (tmp_path / "stranger.xml").write_text(STRANGER)
    pair["a"].virsh("create", "--paused", tmp_path / "stranger.xml")
    client("image", "create", "--disk-format", "qcow2", "--file", IMAGE, "tiny")
    client("flavor", "create", "--vcpus", 1, "--ram", 192, "--disk", 1, "small")
    client("flavor", "create", "--vcpus", 2, "--ram", 256, "--disk", 2, "large")
    create = (
        "server",
        "create",
        "--wait",
        "--image",
        "tiny",
        "--flavor",
        "small",
        "--user-data",
        tmp_path / "user-data",
    )
    server = openstack(lab.state_dir, *create, "--host", "a", NAME)
    uuid, [address] = server["id"], server["addresses"]["default"]
    assert (server["status"], ask(address, "hostname")) == ("ACTIVE", "title-devices-amp")
    until(lambda: 'Hello from <user> & "data".' in client("console", "log", "show", uuid))
    assert pair["a"].virsh("desc", "--title", uuid).strip() == NAME
    sizes = (
        "echo $(nproc) $(cat /sys/block/vda/size) $(wc -l </disk/boots) $(cat /sys/class/net/eth0/address)"
    )
    mac = admin.server(uuid)["addresses"]["default"][0]["OS-EXT-IPS-MAC:mac_addr"]
    assert ask(address, sizes) == f"1 {2**21} 1 {mac}"

    client("server", "resize", "--wait", "--flavor", "large", uuid)
    assert ask(address, f"sleep 2; {sizes}") == f"2 {2**22} 2 {mac}"
    client("server", "resize", "confirm", uuid)
    until(lambda: len(list((pair["a"].state_dir / "guests").iterdir())) == 1)
    assert "Shutting down." in client("console", "log", "show", uuid)

    pair["a"].agent.kill(), pair["a"].start_agent()
    boot, before = ask(address, "cat /proc/sys/kernel/random/boot_id /count").split()
    client("server", "migrate", "--live-migration", "--wait", uuid)
    assert admin.server(uuid)[HOST] == "b", admin.story(uuid)
    assert (pair["a"].domains(), pair["b"].domains()) == (["rackwright-stranger"], [f"rackwright-{uuid}"])
    same, after = ask(address, "cat /proc/sys/kernel/random/boot_id /count").split()
    assert (same, int(after) > int(before)) == (boot, True)
    until(lambda: int(ask(address, "cat /count")) > int(after) + 1)

    client("server", "migrate", "--wait", uuid)
    assert (admin.server(uuid)[HOST], ask(address, f"sleep 2; {sizes}")) == ("a", f"2 {2**22} 3 {mac}")
    client("server", "migration", "revert", uuid)
    assert settled(admin, uuid, "ACTIVE")[HOST] == "b"
    assert (
        ask(address, f"sleep 2; {sizes}") == f"2 {2**22} 3 {mac}"
    )  # What it wrote on the other host is gone.

    ask(address, "echo bye; (sleep 1; poweroff -f) >/dev/null 2>&1 </dev/null & true")
    settled(admin, uuid, "SHUTOFF")
    client("server", "delete", "--wait", uuid)
    assert [list(host.state_dir.glob("*/*/server")) for host in pair.values()] == [[], []]
    assert (pair["a"].domains(), pair["b"].domains()) == (["rackwright-stranger"], [])
    assert "Problems: none" in rackwright("audit", "--state-dir", lab.state_dir).stdout


def test_a_uefi_guest_comes_back_with_its_host_is_drained_away_and_is_evacuated_for_good(lab, pair):
    admin, boot_id = lab.admin, "cat /proc/sys/kernel/random/boot_id"
    image = admin.upload("tiny", IMAGE.read_bytes(), disk_format="qcow2", hw_firmware_type="uefi")
    admin.post(
        "/compute/v2.1/flavors", {"flavor": {"id": "f", "name": "f", "vcpus": 1, "ram": 256, "disk": 0}}
    )
    uuid = admin.create_server("f", imageRef=image, host="a")
    address = settled(admin, uuid, "ACTIVE")["addresses"]["default"][0]["addr"]
    first = ask(
        address, f"ls -d /sys/firmware/efi >/dev/null && touch /disk/mine && sync /dev/vda && {boot_id}"
    )

    pair["a"].lose_power(), pair["a"].boot()
    assert (second := ask(address, f"ls /disk/mine >/dev/null && {boot_id}")) != first

    (pair["a"].folder / "hold").touch(), pair["a"].libvirtd().kill()
    until(lambda: guest_hosts(admin) == ["b"])
    assert "cannot reach libvirt" in admin.refusal(
        409, "POST", f"/compute/v2.1/servers/{uuid}/action", {"migrate": None}
    )
    (pair["a"].folder / "hold").unlink()
    until(lambda: guest_hosts(admin) == ["a", "b"])

    drained = rackwright("host", "drain", "a", "--deadline", "3m", "--state-dir", lab.state_dir).stdout
    assert ("job: now on b" in drained, ask(address, boot_id)) == (True, second), drained
    admin.patch("/placement/hosts/a", {"enabled": True})

    pair["b"].lose_power()
    down = "compute", "service", "set", "--down", "b", "nova-compute"
    assert (
        "b may still be running it"
        in openstack(lab.state_dir, "server", "evacuate", uuid, as_json=False, expect=1).stderr
    )
    openstack(lab.state_dir, *down, as_json=False)
    openstack(lab.state_dir, "server", "evacuate", uuid, as_json=False)
    assert settled(admin, uuid, "ACTIVE")[HOST] == "a"
    pair["b"].boot()
    until(lambda: not list(pair["b"].state_dir.glob("guests/*")))
    assert len(list(pair["b"].state_dir.glob("orphans/*/disk.qcow2"))) == 1
    assert ": run:" not in pair["b"].agent.output
    assert (pair["b"].domains(), ask(address, "ls /disk/mine 2>/dev/null || echo new")) == ([], "new")
    assert "Problems: none" in rackwright("audit", "--state-dir", lab.state_dir).stdout


def test_a_guest_from_a_device_profile_holds_its_vfio_device(lab):
    card, virsh = "0000:01:00.0", "virsh -k0 -c qemu:///system"
    lab.serve(config=EMULATED)
    admin, guest = lab.admin, lab.guest(EDU)
    (guest.kept / "devices.yaml").write_text(f"devices:\n- {{address: {card}, passthrough: true}}\n")
    guest.run(
        f"""unshare --mount --uts sh {LIBVIRTD} /run/host {ADDRESS} >/run/kept/libvirtd.log 2>&1 &
        until {virsh} capabilities >/dev/null 2>&1; do sleep 1; done
        cd {ROOT}; {sys.executable} -m rackwright agent --state-dir /run/agent --name h \
            --devices /run/kept/devices.yaml --libvirt qemu:///system \
            --url https://{SERVER}:5050 --join {admin.join_token()} >/run/kept/agent.log 2>&1 &"""
    )
    [unit] = until(admin.units, limit=400)
    until(lambda: guest_hosts(admin), limit=120)
    admin.upload("tiny", IMAGE.read_bytes(), disk_format="qcow2")
    admin.post(
        "/accelerator/v2/device_profiles",
        [{"name": "edu", "groups": [{f"resources:{unit['resource_class']}": "1"}]}],
    )
    sizes = "--vcpus", 1, "--ram", 128, "--disk", 1
    openstack(lab.state_dir, "flavor", "create", *sizes, "--property", "accel:device_profile=edu", "edu")
    create = "server", "create", "--wait", "--no-network", "--image", "tiny", "--flavor", "edu", "holder"
    uuid = openstack(lab.state_dir, *create)["id"]

    group = guest.run(f"basename $(readlink /sys/bus/pci/devices/{card}/iommu_group)")
    driver = f"basename $(readlink /sys/bus/pci/devices/{card}/driver || echo none)"
    opened = guest.run(f"ls -l /proc/$(cat /run/libvirt/qemu/rackwright-{uuid}.pid)/fd")
    assert (guest.run(driver), bool(re.search(f"/dev/vfio/{group}$", opened, re.M))) == ("vfio-pci", True)
    assert "1234:11e8" in until(
        lambda: (
            (seen := guest.run(f"{virsh} qemu-monitor-command --hmp {uuid} info pci")).count("11e8") and seen
        ),
        limit=240,
    )
    live = admin.refusal(409, "POST", f"/compute/v2.1/servers/{uuid}/action", {"os-migrateLive": {}})
    assert f"devices are passed through to it ({card})" in live

    openstack(lab.state_dir, "server", "delete", "--wait", uuid, as_json=False)
    until(lambda: admin.free("h", unit["resource_class"]) == 1, limit=120)
    assert guest.run(driver) == "none"
