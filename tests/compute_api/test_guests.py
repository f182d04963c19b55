"""What the service does for guests: images, keys, addresses, power and consoles."""

import base64
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from compute_api.address_pool import Pool
from rackwright_common.errors import SetupError
from tests.compute_api.clouds import COMPUTE, HOST, SERVERS
from tests.harness.site import load_config

KEYS = f"{COMPUTE}/os-keypairs"
KEY = (
    Ed25519PrivateKey.from_private_bytes(bytes(32))
    .public_key()
    .public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    .decode()
)


def qcow2(*, backing=0, features=0, gib=1):
    return struct.pack(">4sIQIIQI36xQ", b"QFI\xfb", 3, backing, 0, 16, gib * 2**30, 0, features).ljust(
        512, b"\0"
    )


def test_a_guest_gets_its_key_address_and_user_data_which_is_sealed_and_sent_only_while_needed(cloud):
    admin, host, secret = cloud.admin, cloud.add("h"), base64.b64encode(b"password: hunter2").decode()
    admin.add_host("leases-only", cpus=99)
    admin.post(KEYS, {"keypair": {"name": "k", "public_key": f"\ufeff{KEY}  me@laptop\r\n"}})
    server = admin.decided(cloud.ask(admin.flavor("f"), guest=True, key_name="k", user_data=secret))
    [address], [workload] = server["addresses"]["default"], host.link.desired()["workloads"]
    assert (server[HOST], workload["guest"]["user_data"], workload["guest"]["public_key"]) == (
        "h",
        secret,
        f"{KEY} me@laptop",
    )
    assert workload["guest"]["nic"] == {
        "bridge": "br0",
        "mac": address["OS-EXT-IPS-MAC:mac_addr"],
        "address": address["addr"],
        "network": {"netmask": "255.255.255.0", "gateway": "10.0.8.1", "dns_servers": []},
    }
    cloud.reach(server["id"], "ACTIVE")
    assert host.link.desired()["workloads"][0]["guest"]["user_data"] is None
    with cloud.site.runtime.db.read() as conn:
        assert secret not in str(conn.exec_driver_sql("SELECT * FROM guests").all())


def test_an_address_is_never_given_twice_and_returns_only_when_the_host_has_let_go(cloud):
    cloud.add("h"), cloud.admin.flavor("f")
    with cloud.site.options("libvirt", address_range="10.0.8.1-10.0.8.3"):
        first, _ = (cloud.build("f", guest=True) for _ in range(2))
        assert sorted(each["addresses"]["default"][0]["addr"] for each in cloud.servers()) == [
            "10.0.8.2",
            "10.0.8.3",
        ]
        assert len(cloud.servers(ip="10.0.8.3")) == 1
        cloud.admin.delete(f"{SERVERS}/{first}")
        assert "Too few addresses" in cloud.admin.decided(cloud.ask("f", guest=True))["fault"]["message"]
        cloud.work(), cloud.build("f", guest=True)


def test_without_a_pool_the_address_comes_from_the_guest_agent(cloud):
    host = cloud.add("h")
    with cloud.site.options("libvirt", subnet=None, address_range=None, gateway=None):
        server = cloud.build(cloud.admin.flavor("f"), guest=True)
    (report := host.act())["guests"][server]["addresses"] = ["192.0.2.7", "2001:db8::7"]
    host.tell(report)
    assert [
        (each["version"], each["addr"]) for each in cloud.admin.server(server)["addresses"]["default"]
    ] == [(4, "192.0.2.7"), (6, "2001:db8::7")]


def test_stop_start_reboot_a_guests_own_shutdown_and_its_console(cloud):
    host, server = cloud.add("h"), cloud.build(cloud.admin.flavor("f"), guest=True)
    steps = [
        ("os-stop", None, "SHUTOFF"),
        ("os-start", None, "ACTIVE"),
        ("reboot", {"type": "SOFT"}, "ACTIVE"),
    ]
    for action, argument, status in steps:
        cloud.act(server, action, argument), cloud.reach(server, status)
        assert (bool(host.running), cloud.used()) == (status == "ACTIVE", {"h": 2})
    assert "it must be stopped or in error" in cloud.act(server, "os-start", expect=409)
    host.running.clear()
    assert cloud.reach(server, "SHUTOFF")["OS-EXT-STS:power_state"] == 4
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(cloud.act, server, "os-getConsoleOutput", {"length": 1})
        cloud.work_until(asked.done)
    assert asked.result().strip() == '{"output":"two\\n"}'
    actions = cloud.admin.get(f"{SERVERS}/{server}/os-instance-actions")["instanceActions"]
    assert [each["action"] for each in actions] == ["reboot", "start", "stop", "create"]


def test_another_project_can_neither_see_nor_do_anything(cloud):
    ada, bob = cloud.site.add_user("ada", "member", "lab"), cloud.site.add_user("bob", "member", "shop")
    cloud.add("secret-host"), ada.post(KEYS, {"keypair": {"name": "k", "public_key": KEY}})
    group = ada.post(f"{COMPUTE}/os-server-groups", {"server_group": {"name": "g", "policy": "affinity"}})[
        "server_group"
    ]["id"]
    server = cloud.build(cloud.admin.flavor("f"), user=ada, guest=True)
    cloud.queued(cloud.ask(cloud.admin.flavor("huge", vcpus=99), user=ada, hints={"wait": 600}))
    for part in ("os-instance-actions", "explanation", "metadata"):
        assert "secret-host" not in ada.request("GET", f"{SERVERS}/{server}/{part}").text
        bob.get(f"{SERVERS}/{server}/{part}", expect=404)
    for action in ("os-stop", "os-getConsoleOutput", "confirmResize", "forceDelete"):
        cloud.act(server, action, {}, user=bob, expect=404)
    cloud.act(server, "resize", {"flavorRef": "huge"}, user=bob, expect=404)
    cloud.act(server, "migrate", user=ada, expect=403)
    bob.get(f"{COMPUTE}/os-server-groups/{group}", expect=404), bob.get(f"{KEYS}/k", expect=404)
    assert (bob.get(f"{COMPUTE}/queue")["queue"], len(ada.get(f"{COMPUTE}/queue")["queue"])) == ([], 1)
    assert "no group" in cloud.ask("f", user=bob, hints={"group": group}, expect=400)
    assert "No image" in cloud.ask("f", user=bob, imageRef=cloud.admin.upload("private", b"x"), expect=400)


def test_an_image_that_no_guest_may_use_is_refused_at_once(cloud):
    cloud.admin.flavor("f")
    for data, declared, why in [
        (qcow2(backing=200), "qcow2", "names a backing file"),
        (qcow2(features=4), "qcow2", "names a data file"),
        (qcow2(backing=200), "raw", "names a backing file"),
        (qcow2(), "raw", "its data is qcow2"),
        (qcow2()[:20], "qcow2", "cut short"),
        (qcow2(gib=11), "qcow2", "the image needs 11"),
        (b"# Disk DescriptorFile\n", "raw", "a VMDK file"),
        (b"\xfd7zXZ\0", "qcow2", "Unpack it"),
    ]:
        assert why in cloud.ask("f", imageRef=cloud.admin.upload("i", data, disk_format=declared), expect=400)
    assert cloud.servers() == []


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("-----BEGIN OPENSSH PRIVATE KEY-----", "ends in .pub"),
        (f"{KEY}\n{KEY}", "one OpenSSH"),
        (f'command="x" {KEY}', "one OpenSSH"),
        (f"{KEY[:30]}\u200b{KEY[30:]}", "one OpenSSH"),  # As pasted from a web page.
        (f'{KEY}"', "one OpenSSH"),
    ],
)
def test_what_is_not_one_public_key_is_refused(shared_site, text, why):
    assert why in shared_site.admin.refusal(400, "POST", KEYS, {"keypair": {"name": "k", "public_key": text}})


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ("subnet = 10.0.0.0/24", "set all three"),
        (
            "subnet = 10.0.0.0/24\naddress_range = 10.0.0.9-10.0.1.9",
            "address_range: 10.0.1.9 is not a host's address",
        ),
        ("subnet = 10.0.0.0/24\naddress_range = 10.0.0.9-10.0.0.1", "comes after"),
    ],
)
def test_a_pool_that_makes_no_sense_stops_the_start(tmp_path, lines, why):
    with pytest.raises(SetupError, match=why):
        Pool.configured(load_config(tmp_path, "", f"[libvirt]\nbridge = br0\n{lines}\n"))
