"""What a guest is given on its host. The rig boots these under libvirt."""

import base64
import io
import json
from pathlib import Path
from uuid import uuid4
from xml.etree import ElementTree

import pycdlib
import pytest

from compute_api.host.guests import addresses, config_drive, domain_xml, image_cache, passthrough
from compute_api.host.guests.folders import Folder
from compute_api.host.guests.jobs import Job
from rackwright_common.errors import RackwrightError
from rackwright_common.host.duty import Host
from rackwright_common.host.link import Link
from tests.accel_agent.machines import Machine, at, put
from tests.compute_api.test_guests import qcow2
from tests.harness.commands import run

ODD = "</title><devices>&amp;\"' ]]> é\uffff"
BARS = "0xf0000000 0xf0ffffff 0x40200\n0x0 0x0 0x0\n0x2000000000 0x3fffffffff 0x14220c\n0x1000 0x107f 0x40101"


def workload(devices=(), **more):
    network = {"netmask": "255.255.255.0", "gateway": "10.0.8.1", "dns_servers": ["10.0.0.2"]}
    guest = {
        "virt_type": "kvm",
        "keeps_uefi": False,
        "image": {"format": "raw", "properties": {}},
        "nic": {"bridge": "br0", "mac": "02:00:00:00:00:01", "address": "10.0.8.9", "network": network},
        "key_name": "k",
        "public_key": "ssh-ed25519 AAAA",
        "user_data": base64.b64encode(b"<a>\xff&").decode(),
    }
    sizes = {"vcpus": 4, "memory_mb": 2048, "devices": devices}
    return (
        {
            "uuid": str(uuid4()),
            "name": ODD,
            "project_id": "p",
            "zone": "z",
            "metadata": {"<": ODD},
            "guest": guest,
        }
        | sizes
        | more
    )


@pytest.fixture
def domain_with(tmp_path):
    """On a host with a GPU on each of two NUMA nodes, and an NVSwitch."""
    machine = Machine(tmp_path / "machine")
    for node in range(2):
        machine.add(at(0x41 + node), numa=node, files={"resource": BARS})
        files = {
            "cpulist": f"{node * 4}-{node * 4 + 3},{node + 8}",
            "meminfo": f"Node {node} MemTotal: 4194304 kB",
        }
        put(machine.root / f"devices/system/node/node{node}", files)
    machine.add(at(0x43), ("10de", "22a3", "068000"))

    def build(*buses, handle_type="PCI", **more):
        gpu = {
            "type": "GPU",
            "vendor_id": "10de",
            "product_id": "2330",
            "route": None,
            "part": "",
            "handle_type": handle_type,
        }
        devices = [
            gpu | {"address": at(bus), "card_address": at(bus), "handle_uuid": str(uuid4())} for bus in buses
        ]
        wanted = workload(devices, **more)
        passed = (
            passthrough.read(Host("h", tmp_path, machine.root, None), wanted)
            if buses
            else passthrough.Passed()
        )
        return ElementTree.fromstring(domain_xml.of(wanted, Folder(tmp_path / "<&>"), passed))

    return build


def test_names_stay_text_in_xml_and_user_data_is_not_in_it(domain_with, tmp_path):
    domain = domain_with()
    assert (domain.findtext("title"), len(domain.findall(".//devices"))) == (ODD[:-1] + "\ufffd", 1)
    assert domain.find("devices/disk/source").get("file") == f"{tmp_path}/<&>/disk.qcow2"
    assert (domain.find("cpu").get("mode"), domain.find("os").get("firmware")) == ("host-model", None)


def test_a_gpu_guest_gets_uefi_the_hosts_cpu_its_devices_node_and_a_window_for_its_bars(domain_with):
    domain = domain_with(0x42)
    assert (
        domain.find("os").get("firmware"),
        domain.find("os/type").get("machine"),
        domain.find("cpu").get("mode"),
    ) == ("efi", "q35", "host-passthrough")
    assert (domain.find("vcpu").get("cpuset"), domain.find("numatune/memory").get("nodeset")) == (
        "4-7,9",
        "1",
    )
    assert [each.attrib for each in domain.findall("devices/hostdev/source/address")] == [
        {"domain": "0x0000", "bus": "0x42", "slot": "0x00", "function": "0x0"}
    ]
    assert (
        domain.findall("{*}commandline/{*}arg")[1].get("value")
        == f"name=opt/ovmf/X-PciMmio64Mb,string={256 * 1024}"
    )
    assert domain_with(0x42, vcpus=6).find("numatune") is None
    with pytest.raises(RackwrightError, match=r"the GPU at 0000:44:00\.0 is no longer there"):
        domain_with(0x44)


def test_only_a_guest_with_all_the_gpus_gets_the_nvswitches(domain_with):
    domain = domain_with(0x41, 0x42)
    hostdevs = [
        (each.find("source/address").get("bus"), each.get("managed")) for each in domain.iter("hostdev")
    ]
    assert hostdevs == [("0x41", "no"), ("0x42", "no"), ("0x43", "yes")]
    assert (
        domain.findtext("devices/controller/pcihole64"),
        domain.find("numatune/memory").get("nodeset"),
    ) == (str(512 * 1024), "0,1")
    assert [each.get("type") for each in domain_with(0x41, 0x42, handle_type="MDEV").iter("hostdev")] == [
        "mdev"
    ] * 2


@pytest.mark.rig
def test_libvirts_schema_accepts_every_kind_of_domain(domain_with, tmp_path):
    for domain in (
        domain_with(),
        domain_with(0x41),
        domain_with(0x41, 0x42, vcpus=384),
        domain_with(0x41, handle_type="MDEV"),
    ):
        ElementTree.ElementTree(domain).write(tmp_path / "domain.xml")
        assert "validates" in run(["virt-xml-validate", tmp_path / "domain.xml", "domain"]).stderr


def test_the_config_drive_holds_the_users_bytes_as_they_are():
    iso, files = pycdlib.PyCdlib(), {}
    iso.open_fp(io.BytesIO(config_drive.image_of(workload())))
    for name in ("user_data", "meta_data.json", "network_data.json"):
        iso.get_file_from_iso_fp(content := io.BytesIO(), rr_path=f"/openstack/latest/{name}")
        files[name] = content.getvalue()
    meta, [network] = json.loads(files["meta_data.json"]), json.loads(files["network_data.json"])["networks"]
    assert (files["user_data"], meta["name"], meta["hostname"], meta["public_keys"]) == (
        b"<a>\xff&",
        ODD,
        "title-devices-amp",
        {"k": "ssh-ed25519 AAAA"},
    )
    assert (network["ip_address"], network["routes"][0]["gateway"]) == ("10.0.8.9", "10.0.8.1")


def test_the_cache_fetches_once_checks_what_it_gets_and_keeps_what_is_in_use(cloud, tmp_path):
    host = cloud.add("h")
    stay = cloud.build(
        cloud.admin.flavor("f"), imageRef=cloud.admin.upload("i", qcow2(), disk_format="qcow2")
    )
    image, job = host.link.desired()["workloads"][0]["guest"]["image"], Job(stay, stay, 1)
    cache = image_cache.Cache(
        tmp_path / "cache", Link(host.link.token, {"compute": f"{host.link.url}/compute/v2.1"})
    )
    for spoiled, why in (
        ({"sha512": "0" * 128}, "does not match its SHA-512"),
        ({"format": "raw"}, "its data is qcow2"),
    ):
        with pytest.raises(RackwrightError, match=why):
            cache.link(job, image | spoiled, tmp_path / "base")
    cache.link(job, image, tmp_path / "base"), cloud.delete(stay), cache.link(job, image, tmp_path / "other")
    cache.trim(everything=True)
    assert [(path.name, path.read_bytes()) for path in Path(tmp_path, "cache").iterdir()] == [
        (image["sha512"], qcow2())
    ]
    (tmp_path / "base").unlink(), (tmp_path / "other").unlink(), cache.trim(everything=True)
    assert list(Path(tmp_path, "cache").iterdir()) == []


def test_a_guest_agents_word_is_sifted():
    assert addresses.usable(
        ["fe80::1", "<x>", "2001:db8::1%a", "2001:DB8::2", "10.0.0.2", "169.254.0.1"]
    ) == ["10.0.0.2", "2001:db8::2"]
