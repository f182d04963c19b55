import json
import re

import pytest

from inspector import hook_chain
from rackwright.simulator.redfish import RedfishServer, System
from tests.harness.api import ScriptedHost
from tests.harness.commands import ROOT
from tests.harness.waiting import until

PXE, OTHER = "52:54:00:77:00:01", "52:54:00:77:00:02"


def recorded(mode="uefi"):
    return json.loads((ROOT / f"tests/data/callbacks/qemu-{mode}.json").read_text())


def ports_of(admin, name):
    return {
        port["address"]: port["pxe_enabled"]
        for port in admin.get(f"/baremetal/v1/ports/detail?node={name}")["ports"]
    }


@pytest.fixture
def bmcs():
    server = RedfishServer()
    yield server
    server.close()


def await_behind_bmc(admin, bmcs, name, serial="", macs=()):
    """A node of which only the BMC's address and password are known."""
    admin.enrol(name, bmcs.add(System(name, "secret", serial, list(macs))))
    admin.provision(name, "manage", "manageable")
    return admin.provision(name, "inspect", "inspect wait")


@pytest.mark.parametrize("mode", ["bios", "uefi"])
@pytest.mark.parametrize(("add_ports", "ports"), [("pxe", {PXE: True}), ("all", {PXE: True, OTHER: False})])
def test_a_recorded_callback_gives_the_right_ports_and_properties(start_site, bmcs, mode, add_ports, ports):
    site = start_site(f"[processing]\nadd_ports = {add_ports}\n")
    admin, body = site.admin, (ROOT / f"tests/data/callbacks/qemu-{mode}.json").read_bytes()
    node = await_behind_bmc(admin, bmcs, "lab", serial="SN0001")
    assert site.anyone.post("/v1/continue", data=body) == {"uuid": node["uuid"]}  # With no Content-Type.
    properties = admin.node_in("lab", "manageable")["properties"]
    assert [(each["id"], each["cpus"]) for each in properties.pop("numa_nodes")] == [(0, 1), (1, 0)]
    assert properties == {
        "cpus": 1,
        "cpu_arch": "x86_64",
        "memory_mb": 2048,
        "local_gb": 7,
        "vendor": "Lab",
        "accelerators": [],
        "capabilities": f"boot_mode:{mode},cpu_aes:true,cpu_hugepages:true,cpu_hugepages_1g:true,cpu_vt:true",
    }
    assert ports_of(admin, "lab") == ports
    stored = admin.get("/baremetal/v1/nodes/lab/inventory")
    assert (stored["inventory"], stored["plugin_data"]["root_disk"]["name"]) == (
        json.loads(body)["inventory"],
        "/dev/nvme0n1",
    )
    assert not bmcs.systems["lab"].powered


def test_a_mac_outranks_a_serial_number_and_a_shared_bmc_address_decides_nothing(site, admin, bmcs):
    await_behind_bmc(admin, bmcs, "by-serial", serial="SN0001")
    by_mac = await_behind_bmc(admin, bmcs, "by-mac", macs=[OTHER.upper()])
    assert "matches no one node" in site.anyone.refusal(
        404, "POST", "/v1/continue", {"inventory": {"bmc_address": "127.0.0.1"}}
    )
    assert site.anyone.post("/introspection/v1/continue", recorded())["uuid"] == by_mac["uuid"]


def test_a_bmc_address_that_only_one_waiting_node_has_is_enough(site, admin, bmcs):
    node = await_behind_bmc(admin, bmcs, "lab")
    body = recorded()
    body["inventory"]["bmc_address"] = "127.0.0.1"
    assert site.anyone.post("/v1/continue", body)["uuid"] == node["uuid"]


def test_a_callback_that_nobody_waits_for_changes_nothing_and_is_explained(site, admin):
    site.anyone.post("/v1/continue", recorded(), expect=404)
    admin.enrol("idle")
    admin.post("/baremetal/v1/ports", {"node_ident": "idle", "address": PXE})
    node = admin.node("idle")
    for _ in range(3):
        assert "idle" not in site.anyone.refusal(404, "POST", "/v1/continue", recorded())
    assert admin.node("idle") == node
    assert [event["count"] for event in admin.events(PXE)] == [1, 3]
    assert re.search("Enrol it.*\n.*idle is 'enroll'", admin.story(PXE))


def test_odd_parts_become_warnings_and_the_operators_own_properties_stay(site, admin):
    admin.await_callback("lab", PXE)
    own = {"rack": "a1", "cpus": 99, "capabilities": "secure:yes,boot_mode:bios"}
    admin.patch("/baremetal/v1/nodes/lab", [{"op": "add", "path": "/properties", "value": own}])
    body = recorded() | {"error": "lldp collector failed", "root_disk": None}
    inventory = body["inventory"]
    inventory["interfaces"] += [
        {"name": "ib0", "mac_address": "80:00:" * 9 + "00:01"},
        {"name": "x", "mac_address": None},
    ]
    inventory["memory"]["physical_mb"], inventory["cpu"]["flags"], inventory["disks"] = (
        None,
        "vmx",
        [{"size": 0}],
    )
    inventory["system_vendor"] = {"serial_number": "SN\0\0", "manufacturer": "Lab\0" * 1000}
    site.anyone.post("/v1/continue", body)
    properties = admin.node_in("lab", "manageable")["properties"]
    assert {key: properties[key] for key in (*own, "memory_mb", "local_gb")} == {
        "rack": "a1",
        "cpus": 1,
        "capabilities": "boot_mode:uefi,secure:yes",
        "memory_mb": 1961,
        "local_gb": 0,
    }
    assert properties["vendor"] == "Lab" * 85
    for warning in ("malformed field flags of cpu", "lldp collector failed", "ib0, x"):
        assert warning in admin.story("lab")


def test_a_ramdisk_that_failed_fails_the_inspection_with_its_error(site, admin):
    admin.await_callback("lab", PXE)
    assert "disk on fire" in site.anyone.refusal(400, "POST", "/v1/continue", {"error": "disk on fire"})
    site.anyone.post("/v1/continue", {"error": "disk on fire", "boot_interface": "01-52-54-00-77-00-01"})
    assert "disk on fire" in admin.node_in("lab", "inspect failed")["last_error"]


def test_a_hook_that_crashes_fails_the_inspection_and_is_named(site, admin):
    site.runtime.part(hook_chain.enabled_hooks)["mine"] = lambda found: found.raw["absent"]
    admin.await_callback("lab", PXE)
    site.anyone.post("/v1/continue", recorded())
    assert "The hook mine failed with KeyError" in admin.node_in("lab", "inspect failed")["last_error"]


def test_a_hosts_inventory_lands_on_its_own_node_whatever_it_claims(admin):
    victim, host = admin.await_callback("victim", PXE), admin.add_host("h")
    host.put("/introspection/v1/agent/inventory", recorded(), expect=202)
    assert until(lambda: admin.node("h")["properties"])["cpus"] == 1
    assert (admin.node("victim")["properties"], ports_of(admin, "h")) == (victim["properties"], {})
    ScriptedHost(admin.url, "owner", mac=OTHER, serial="SN0001").join(admin.join_token())


def test_a_known_machines_callback_does_not_land_on_a_node_that_shares_its_serial(site, admin, bmcs):
    await_behind_bmc(admin, bmcs, "sibling", serial="SN0001")
    admin.enrol("idle")
    admin.post("/baremetal/v1/ports", {"node_ident": "idle", "address": PXE})
    site.anyone.post("/v1/continue", recorded(), expect=404)
    assert admin.node("sibling")["provision_state"] == "inspect wait"
