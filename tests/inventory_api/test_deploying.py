"""Deploying and cleaning simulated machines, through the API."""

import base64
import gzip
import hashlib
import json
from uuid import uuid4

import pytest
import sqlalchemy as sa

from inventory_api.deploying import image_sources
from inventory_api.tables import deployments, nodes
from rackwright.simulator import disks, hardware
from rackwright_common.config_drives import image_of
from tests.harness.api import ScriptedHost
from tests.harness.deploying import IMAGE, SMALL, Hold, ask, available, change, deploy, order, serving, stock
from tests.harness.site import write_files
from tests.harness.waiting import until

SHA256, SHA512 = hashlib.sha256(IMAGE).hexdigest(), hashlib.sha512(IMAGE).hexdigest()
WRITE, ERASE = "standby.prepare_image", "clean.execute_clean_step"


@pytest.fixture(scope="module")
def site(shared_site):
    stock(shared_site.admin)
    return shared_site


@pytest.fixture
def machine(site, admin):
    return available(admin, site.rack, f"m{len(site.rack.machines)}")


@pytest.fixture
def web(tmp_path):
    with serving(tmp_path, {"linux.raw": IMAGE, "SHA256SUMS": f"{SHA256}  linux.raw\n".encode()}) as url:
        yield url


def test_a_machine_is_written_rebuilt_and_wiped(site, admin, machine):
    name = machine.name
    change(admin, name, instance_info={"image_source": "linux"}, resource_class="metal")
    allocation = admin.post("/baremetal/v1/allocations", {"resource_class": "metal"})["uuid"]
    until(lambda: admin.node(name)["instance_uuid"])
    ask(admin, name, "active", configdrive={"user_data": "hush", "meta_data": {"role": "web"}})
    node = admin.node_in(name, "active")
    assert (node["power_state"], node["deploy_step"], machine.disk.written) == ("power on", {}, SHA512)
    assert machine.bmc.commands == ["Pxe", "On", "ForceOff", "Hdd", "On"]
    assert machine.ramdisk.root_device == {"name": "/dev/nvme0n1"}
    files = dict(machine.disk.config_drive)
    assert json.loads(files["meta_data.json"]) == {
        "uuid": node["uuid"],
        "name": name,
        "hostname": name,
        "role": "web",
    }
    assert files["user_data"] == b"hush"
    assert json.loads(files["network_data.json"])["links"][0]["ethernet_mac_address"] == machine.bmc.macs[0]
    assert "Writing linux to /dev/nvme0n1 (100 GiB" in admin.story(name)
    assert "Undeploy it" in admin.refusal(409, "DELETE", f"/baremetal/v1/nodes/{name}")
    assert "not being inspected" in site.anyone.request("GET", f"/boot/{machine.bmc.macs[0]}/script").text

    admin.provision(name, "rebuild", "active")
    assert (machine.disk.history, machine.disk.config_drive) == (["write", "write"], files)

    node = admin.provision(name, "deleted", "available")
    assert (machine.disk.history[2:], machine.bmc.powered) == (["erase_devices_metadata"], False)
    assert (node["instance_info"], node["instance_uuid"]) == ({}, None)
    admin.get(f"/baremetal/v1/allocations/{allocation}", expect=404)
    assert admin.get(f"/placement/resource_providers/{node['uuid']}/inventories")["inventories"]
    admin.provision(name, "manage", "manageable")
    admin.provision(name, "provide", "available")
    assert len(machine.disk.history) == 3


def test_whole_disks_are_erased_on_request(site, admin, machine):
    deploy(admin, machine.name)
    with site.options("deploy", erase_devices_priority=10):
        admin.provision(machine.name, "deleted", "available")
    admin.provision(machine.name, "manage", "manageable")
    ask(admin, machine.name, "clean", clean_steps=[{"interface": "deploy", "step": "erase_devices_express"}])
    admin.node_in(machine.name, "manageable")
    assert machine.disk.history == [
        "write",
        "erase_devices_metadata",
        "erase_devices",
        "erase_devices_express",
    ]


def test_a_node_whose_cleaning_failed_is_cleaned_before_it_is_available(admin, machine):
    deploy(admin, machine.name)
    machine.behaviour.failures[ERASE] = "I/O error on /dev/sda"
    error = admin.provision(machine.name, "deleted", "clean failed")["last_error"]
    assert "'erase' (erase_devices_metadata) failed: The ramdisk says: Failed: I/O error" in error
    machine.behaviour.failures.clear()
    admin.provision(machine.name, "manage", "manageable")
    admin.provision(machine.name, "provide", "available")
    assert machine.disk.history == ["write", "erase_devices_metadata"]


def test_a_wrong_checksum_names_the_step_and_keeps_the_logs(admin, machine, web):
    for known in (SHA256, SHA512):
        assert known in order(admin, machine.name, 400, checksum="0" * len(known))
    node = deploy(admin, machine.name, "deploy failed", image=f"{web}/linux.raw", checksum="0" * 64)
    assert node["last_error"].startswith("The step 'write image' failed: The ramdisk says:")
    assert (SHA256 in node["last_error"], node["power_state"], machine.bmc.powered) == (
        True,
        "power off",
        False,
    )
    assert gzip.decompress(admin.request("GET", f"/v1/introspection/{machine.name}/logs").content)
    deploy(admin, machine.name, checksum=f"SHA256:{SHA256.upper()}  linux.raw\n")
    deploy(admin, machine.name, image=f"{web}/linux.raw", checksum=f"{web}/SHA256SUMS", rebuild=True)


def test_a_disk_that_is_too_small_or_not_there_is_not_touched(admin, machine):
    admin.upload("huge", b"QFI\xfb" + bytes(20) + (200 * 2**30).to_bytes(8) + bytes(1000), disk_format="raw")
    error = deploy(admin, machine.name, "deploy failed", image="huge")["last_error"]
    assert "'check machine' failed: The disk /dev/nvme0n1 is too small: it has 102400 MiB" in error
    error = deploy(admin, machine.name, "deploy failed", root_device={"serial": "other"})["last_error"]
    assert "No disk fits the root_device hints" in error
    change(admin, machine.name, instance_info={}, properties={"skip_block_devices": [{"size": ">= 50"}]})
    assert "The machine has: none" in deploy(admin, machine.name, "deploy failed")["last_error"]
    admin.provision(machine.name, "deleted", "available")
    assert machine.disk.history == []


def test_a_machine_with_the_nodes_nic_is_not_written(site, admin, machine):
    admin.provision(machine.name, "manage", "manageable")
    admin.provision(machine.name, "inspect", "manageable")
    admin.provision(machine.name, "provide", "available")
    (machine.sysfs / "class/dmi/id/product_serial").write_text("ANOTHER")
    assert "runs on another machine" in deploy(admin, machine.name, "deploy failed")["last_error"]
    assert machine.disk.history == []


@pytest.mark.slow
def test_a_silent_ramdisk_fails_the_step_that_waited(site, admin, machine):
    machine.behaviour.boots = False
    with site.options("conductor", deploy_callback_timeout=1):
        error = deploy(admin, machine.name, "deploy failed")["last_error"]
    assert error.startswith("The step 'await ramdisk' failed: Timeout: no ramdisk called within 1 s.")

    machine.behaviour.boots, machine.behaviour.around_work = True, (hold := Hold(WRITE))
    order(admin, machine.name)
    with hold.meanwhile(), site.options("api", ramdisk_heartbeat_timeout=1):
        assert admin.node(machine.name)["deploy_step"] == {"interface": "deploy", "step": "write image"}
        machine.ramdisk.switch_off()
        error = admin.node_in(machine.name, "deploy failed")["last_error"]
    assert "'write image' failed: Timeout: the ramdisk has been silent for 1 s" in error

    machine.behaviour.around_work = hold = Hold(WRITE)
    with site.options("deploy", write_timeout=1):
        order(admin, machine.name)
        with hold.meanwhile():
            assert "not finished within 1 s" in admin.node_in(machine.name, "deploy failed")["last_error"]
    assert not machine.bmc.powered


def test_abort_and_undeploy_stop_a_deploy(admin, machine):
    for verb, state in (("abort", "deploy failed"), ("deleted", "available")):
        machine.behaviour.around_work = hold = Hold(WRITE, after=True)
        order(admin, machine.name)
        with hold.meanwhile():
            assert "is busy" in ask(admin, machine.name, "rebuild", 409)
            error = admin.provision(machine.name, verb, state)["last_error"]
        assert verb == "deleted" or "'write image' failed: Canceled by operator" in error
    assert (machine.disk.history, machine.bmc.powered) == (
        ["write", "write", "erase_devices_metadata"],
        False,
    )


@pytest.mark.parametrize("verb", ["active", "clean"])
def test_the_step_that_destroys_checks_again(admin, machine, verb):
    machine.behaviour.around_call = hold = Hold("heartbeat")
    change(admin, machine.name, instance_info={"image_source": "linux"})
    if verb == "clean":
        admin.provision(machine.name, "manage", "manageable")
    ask(admin, machine.name, verb)
    with hold.meanwhile():
        change(admin, machine.name, maintenance=True, maintenance_reason="Wrong rack!")
    node = admin.node_in(machine.name, "clean failed" if verb == "clean" else "deploy failed")
    assert ("Wrong rack!" in node["last_error"], machine.disk.history) == (True, [])


def test_maintenance_that_begins_during_the_write_leaves_the_power_alone(admin, machine):
    machine.behaviour.around_work = hold = Hold(WRITE)
    order(admin, machine.name)
    with hold.meanwhile():
        change(admin, machine.name, maintenance=True, maintenance_reason="Hands inside!")
    error = admin.node_in(machine.name, "deploy failed")["last_error"]
    assert f"'power off' failed: Node {machine.name} is in maintenance: Hands inside!" in error
    assert machine.bmc.commands == ["Pxe", "On"]


def test_nothing_is_erased_on_a_protected_or_adopted_node(admin, machine):
    name = machine.name
    deploy(admin, name)
    for flag, status in (("protected", 403), ("maintenance", 400)):
        change(admin, name, **{flag: True, f"{flag}_reason": "Payroll"})
        assert all("Payroll" in ask(admin, name, verb, status) for verb in ("deleted", "rebuild"))
        change(admin, name, **{flag: False})
    change(admin, name, automated_clean=False)
    admin.provision(name, "deleted", "available")
    admin.provision(name, "manage", "manageable")
    change(admin, name, automated_clean=None)

    admin.provision(name, "adopt", "active")
    assert all("was adopted" in ask(admin, name, verb, 400) for verb in ("deleted", "rebuild"))
    admin.provision(name, "manage", "manageable")
    admin.provision(name, "provide", "available")
    assert machine.disk.history == ["write"]


def test_a_machine_that_joined_by_itself_is_adopted(admin, machine):
    ScriptedHost(admin.url, machine.name, mac=machine.bmc.macs[0]).join(admin.join_token())
    assert "rackwright host retire" in order(admin, machine.name, 400, rebuild=True, force=True)
    assert "Retire its host" in ask(admin, machine.name, "manage", 400)
    admin.delete(f"/identity/hosts/{machine.name}")
    admin.provision(machine.name, "manage", "manageable")
    admin.provision(machine.name, "provide", "available")
    assert machine.bmc.commands == []


def test_a_boot_has_one_token_and_its_ramdisk_one_address(site, admin):
    mac, anyone = hardware.mac(9999), site.anyone
    uuid = admin.enrol("by-hand", driver="manual-management")["uuid"]
    admin.provision(uuid, "manage", "manageable")
    admin.provision(uuid, "provide", "available")
    assert "no known MAC" in order(admin, uuid, 400)
    admin.post("/baremetal/v1/ports", {"node_uuid": uuid, "address": mac})
    anyone.get(lookup := f"/ramdisk/v1/lookup?addresses={mac}", expect=404)
    order(admin, uuid)
    until(lambda: admin.node(uuid)["deploy_step"]["step"] == "await ramdisk")
    script = anyone.request("GET", f"/boot/{mac}/script").text
    assert (f"ipa-api-url={site.url}/ramdisk " in script, "inspection" in script) == (True, False)
    token, second = (anyone.get(lookup)["config"]["agent_token"] for _ in range(2))
    assert (len(token) >= 32, second) == (True, "******")

    def beat(url, token=token):
        body = {"callback_url": url, "agent_token": token}
        return anyone.refusal(400, "POST", f"/ramdisk/v1/heartbeat/{uuid}", body)

    assert "agent_token" in beat("http://127.0.0.1:1", "x" * 40)
    for url in (
        "127.0.0.2:9999",
        "localhost:9999",
        "127.0.0.1:9/x",
        "127.0.0.1@127.0.0.2",
        "[::",
        "127.0.0.1:x",
    ):
        assert "the caller's own address, 127.0.0.1" in beat(f"http://{url}")
    anyone.get(f"/ramdisk/v1/nodes/{uuid}/deployment/image", expect=404)
    admin.provision(uuid, "abort", "deploy failed")
    anyone.get(lookup, expect=404)
    order(admin, uuid)
    until(lambda: admin.node(uuid)["provision_state"] == "wait call-back")
    assert "agent_token" in beat("http://127.0.0.1:1")
    admin.provision(uuid, "abort", "deploy failed")


def test_a_machine_with_no_bmc_is_booted_by_hand_and_reboots_itself(site, admin):
    machine = site.rack.add("no-bmc", SMALL)
    uuid = admin.enrol("no-bmc", deploy_interface="direct")["uuid"]
    admin.post("/baremetal/v1/ports", {"node_uuid": uuid, "address": machine.bmc.macs[0]})
    admin.provision(uuid, "manage", "manageable")
    admin.provision(uuid, "provide", "available")
    packed = base64.encodebytes(gzip.compress(image_of({"user_data": b"mine"}))).decode()
    order(admin, uuid, configdrive=packed)
    until(lambda: admin.node(uuid)["provision_state"] == "wait call-back")
    machine.bmc.boot_override = "Pxe"
    machine.bmc.reset("On")
    admin.node_in(uuid, "active")
    assert machine.disk.config_drive == {"user_data": b"mine"}
    assert machine.ramdisk.commands[-1]["command_name"] == "run_image"


def test_a_virtual_cd_is_served_in_pieces_and_only_during_its_boot(site, admin):
    machine = available(admin, site.rack, "cd", boot_interface="redfish-virtual-media")
    assert "[pxe] inspector_url" in order(admin, "cd", 400)
    machine.behaviour.around_call = hold = Hold("lookup")
    with site.options("pxe", inspector_url=site.url):
        order(admin, "cd")
        with hold.meanwhile():
            whole = site.anyone.request("GET", url := machine.bmc.cd).content
            assert disks.read_folder(whole, "/")["kernel"] == b"ipa.kernel" * 1000
            for asked, part in (("32769-32773", b"CD001"), ("-5", whole[-5:]), ("2048-", whole[2048:])):
                assert (
                    site.anyone.request("GET", url, headers={"Range": f"bytes={asked}"}, expect=206).content
                    == part
                )
            site.anyone.request("GET", url, headers={"Range": f"bytes={len(whole)}-"}, expect=416)
            site.anyone.get(url.replace(".iso", "0.iso"), expect=404)
        admin.node_in("cd", "active")
    assert machine.bmc.commands == ["InsertMedia", "Cd", "On", "ForceOff", "EjectMedia", "Hdd", "On"]
    site.anyone.get(url, expect=404)


def test_bad_orders_are_refused_before_the_machine_is_touched(admin, machine):
    admin.upload("packed", gzip.compress(IMAGE))
    admin.upload("filesystem", bytes(4096))
    bomb = base64.b64encode(gzip.compress(bytes(65 * 2**20), 1)).decode()
    for terms, reason in (
        ({"image": "nothing"}, "there is no image nothing"),
        ({"image": "packed"}, "compressed with gzip"),
        ({"image": "filesystem"}, "no partition table"),
        ({"image": "http://127.0.0.1:1/a.raw"}, "needs its SHA-256"),
        ({"image": "file:///etc/shadow", "checksum": SHA256}, "must begin with http"),
        ({"checksum": "abc"}, "not a SHA-256"),
        ({"checksum": f"sha512:{SHA256}"}, "length of sha256"),
        ({"root_device": {"colour": "red"}}, "keys among"),
        ({"root_device": {"size": "big"}}, "not a usable hint"),
        ({"configdrive": "#cloud-config"}, "not a whole gzipped ISO"),
        ({"configdrive": bomb[:1000]}, "not a whole gzipped ISO"),
        ({"configdrive": {"userdata": "x"}}, "userdata is not one of"),
        ({"configdrive": {"meta_data": [1]}}, "must be a JSON object"),
        ({"configdrive": "http://127.0.0.1:1/drive", "join": {}}, "give its parts"),
        ({"join": {"aggregates": ["nowhere"]}}, "nowhere"),
    ):
        assert reason in order(admin, machine.name, "any", **terms)
    assert "larger than 64 MiB" in order(admin, machine.name, 413, configdrive=bomb)
    assert "image_source" in ask(admin, machine.name, "active", 400)
    assert "image_source" in admin.get(f"/baremetal/v1/nodes/{machine.name}/validate")["deploy"]["reason"]
    assert "not supported" in ask(admin, machine.name, "active", 400, deploy_steps=[{"step": "x"}])
    assert "erase_devices" in ask(
        admin, machine.name, "clean", 400, clean_steps=[{"interface": "deploy", "step": "x"}]
    )
    order(admin, machine.name, dry_run=True)
    node = admin.node(machine.name)
    assert (node["provision_state"], node["instance_info"], machine.bmc.commands) == ("available", {}, [])


def test_secrets_of_an_instance_are_encrypted(site, admin, machine):
    url = f"{machine.driver_info['redfish_address'].replace('//', '//me:hush@')}/a.raw?signature=hush"
    info = {
        "image_source": url,
        "image_checksum": SHA256,
        "configdrive": {"user_data": "hush"},
        "a_token": "hush",
    }
    change(admin, machine.name, instance_info=info)
    change(admin, machine.name, description="The masks are sent back.")
    node = admin.provision(machine.name, "active", "deploy failed")
    logs = gzip.compress(f"Attempting to download image from {url}.".encode())
    source = image_sources.Source("", None, url, {}, None)
    assert b"hush" not in gzip.decompress(image_sources.scrubbed(logs, source))
    signed = change(admin, machine.name, instance_info={"image_source": "https://s3/a?signature=hush"})
    assert signed["instance_info"] == {"image_source": "******"}
    assert "/a.raw" in node["last_error"]
    with site.runtime.db.read() as conn:
        stored = [conn.execute(sa.select(table)).all() for table in (nodes, deployments)]
    shown = node, admin.story(machine.name), admin.get("/baremetal/v1/deployments")
    assert "hush" not in repr([list(map(tuple, rows)) for rows in stored]) + repr(shown)


def test_a_ramdisk_that_was_never_uploaded_fails_the_boot_at_once(site, admin, machine):
    with site.options("conductor", deploy_kernel="absent"):
        assert "There is no image absent" in deploy(admin, machine.name, "deploy failed")["last_error"]


def add_disk(machine, name, serial, gib=100):
    write_files(machine.sysfs / "block" / name, {"size": str(gib * 2**21), "device/serial": serial})


def test_a_rebuild_finds_its_disk_under_another_name(admin, machine):
    add_disk(machine, "nvme0n1", "SYSTEM")
    add_disk(machine, "nvme1n1", "DATA")
    deploy(admin, machine.name)
    add_disk(machine, "nvme0n1", "DATA")
    add_disk(machine, "nvme1n1", "SYSTEM")
    assert "add --rebuild" in order(admin, machine.name, 409)
    deploy(admin, machine.name, rebuild=True)
    assert machine.ramdisk.root_device == {"name": "/dev/nvme1n1"}

    add_disk(machine, "nvme1n1", "NEW")
    error = admin.provision(machine.name, "rebuild", "deploy failed")["last_error"]
    assert ("SYSTEM'}, is not there" in error, "old system is untouched" in error) == (True, True)
    assert "add --rebuild" in order(admin, machine.name, 409)
    admin.provision(machine.name, "adopt", "active")
    machine.behaviour.failures[WRITE] = "Broken"
    deploy(admin, machine.name, "deploy failed", rebuild=True, root_device={"serial": "NEW"})
    assert "no whole system" in ask(admin, machine.name, "adopt", 400)


def test_a_disk_to_skip_must_be_found(admin, machine):
    admin.provision(machine.name, "manage", "manageable")
    change(admin, machine.name, properties={"skip_block_devices": [{"serial": "misspelt"}]})
    assert (
        "No disk fits {'serial': 'misspelt'}"
        in admin.provision(machine.name, "clean", "clean failed")["last_error"]
    )
    assert machine.disk.history == []


def test_a_whole_disk_erase_that_failed_is_still_owed(site, admin, machine):
    deploy(admin, name := machine.name)
    machine.behaviour.around_work = hold = Hold(ERASE, number=2, after=True)
    with site.options("deploy", erase_devices_priority=10):
        ask(admin, name, "deleted")
        with hold.meanwhile():
            node = admin.provision(name, "abort", "clean failed")
        assert (node["fault"], machine.bmc.powered) == ("clean failure", True)
        admin.provision(name, "manage", "manageable")
        assert "may still be erasing" in ask(admin, name, "provide", 400)
        change(admin, name, maintenance=False)
        admin.provision(name, "provide", "available")
    assert machine.disk.history[1:] == ["erase_devices_metadata", "erase_devices"] * 2


def test_a_machine_is_not_written_through_a_second_node_or_under_another_owner(admin, machine):
    change(admin, machine.name, instance_uuid=str(uuid4()))
    assert "add --force" in order(admin, machine.name, 409)
    admin.provision(machine.name, "manage", "manageable")
    admin.provision(machine.name, "adopt", "active")
    admin.enrol("twin", machine.driver_info)
    admin.provision("twin", "manage", "manageable")
    assert f"same BMC as node {machine.name}" in ask(admin, "twin", "clean", 400)
    admin.provision("twin", "provide", "available")
    assert "same BMC" in order(admin, "twin", 400)
    assert machine.bmc.commands == []


def test_replaced_hardware_is_not_erased_unasked(admin, machine, web):
    deploy(admin, machine.name, "deploy failed", image=f"{web}/linux.raw", checksum="0" * 64)
    admin.post(
        f"/baremetal/v1/nodes/{machine.name}/replacement", {"macs": machine.bmc.macs, "inspect": False}
    )
    admin.provision(machine.name, "deleted", "available")
    assert machine.disk.history == ["write"]
