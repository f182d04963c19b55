"""Whose callback it is, what a stranger may not do, and accepting a new motherboard."""

from uuid import uuid4

import pytest

from rackwright.simulator import hardware
from tests.harness.commands import rackwright
from tests.harness.reports import mac, report
from tests.harness.waiting import until

NODES = "/baremetal/v1/nodes"


def new_board(number):
    return report(number + 1, bmc_address=report(number)["inventory"]["bmc_address"])


def test_a_machine_with_the_macs_of_two_nodes_is_a_conflict_recorded_on_both(discovering, number):
    admin, names = discovering.admin, [f"a{number}", f"b{number}"]
    for nic, name in enumerate(names):
        admin.await_callback(name, mac(number, nic))
    assert names[0] not in discovering.anyone.refusal(409, "POST", "/v1/continue", report(number))
    for name in (*names, mac(number)):
        assert f"matches the nodes {' and '.join(names)} equally" in admin.story(name)
    assert admin.node(names[0])["provision_state"] == "inspect wait"


def test_known_macs_with_another_serial_number_change_nothing(discovering, number):
    node = discovering.call_back(report(number))
    discovering.anyone.post(
        "/v1/continue", report(number, system_vendor={"serial_number": "other"}), expect=409
    )
    assert discovering.admin.node(node["uuid"]) == node
    assert "rackwright node replace" in discovering.admin.story(node["uuid"])


def test_a_machine_with_one_new_nic_is_still_itself(discovering, number):
    node, refitted = discovering.call_back(report(number)), report(number + 1)
    refitted["inventory"]["system_vendor"]["serial_number"] = f"SN-{number}"
    refitted["inventory"]["bmc_address"] = None
    refitted["inventory"]["interfaces"][1]["mac_address"] = mac(number, 1)
    with discovering.options("processing", keep_ports="present"):
        assert discovering.inspect_again(node, refitted)["uuid"] == node["uuid"]
    assert discovering.admin.ports_of(node).keys() == {mac(number + 1), mac(number, 1)}


@pytest.mark.parametrize("has_reported", [True, False])
def test_the_next_blade_neither_takes_over_nor_stops_a_waiting_node(discovering, number, has_reported):
    admin, own = discovering.admin, report(number)
    node = admin.awaiting(driver_info={"ipmi_address": own["inventory"]["bmc_address"]})
    admin.post("/baremetal/v1/ports", {"node_uuid": node["uuid"], "address": mac(number)})
    blade = new_board(number)
    if has_reported:
        discovering.call_back(own)
        admin.provision(node["uuid"], "inspect", "inspect wait")
        blade["inventory"]["system_vendor"] = own["inventory"]["system_vendor"]
        told = f"/baremetal/v1/continue_inspection?node_uuid={node['uuid']}"
        assert discovering.anyone.post(told, report(number + 2))["node"]["uuid"] != node["uuid"]
    assert discovering.call_back(blade)["uuid"] != node["uuid"]
    assert discovering.call_back(own)["provision_state"] == "manageable"


def test_a_boot_card_from_another_machine_is_a_conflict_and_hides_neither(discovering, number):
    blank = {"system_vendor": {"serial_number": "0123456789"}}
    node, other = discovering.call_back(report(number, nics=4, **blank)), report(number + 1, nics=4, **blank)
    other["inventory"]["interfaces"][0]["mac_address"] = other["inventory"]["boot"]["pxe_interface"] = mac(
        number
    )
    discovering.anyone.post("/v1/continue", other, expect=409)
    assert "only in part" in discovering.admin.story(node["uuid"])


def test_a_new_machine_with_a_mac_of_each_of_two_idle_nodes_is_a_conflict(discovering, number):
    uuids, mixed = (
        [discovering.call_back(report(number + n))["uuid"] for n in range(2)],
        report(number + 2, nics=3),
    )
    for n in range(2):
        mixed["inventory"]["interfaces"][n + 1]["mac_address"] = mac(number + n, 1)
    discovering.anyone.post("/v1/continue", mixed, expect=409)
    assert all(" and ".join(uuids) in discovering.admin.story(uuid) for uuid in uuids)


def test_a_rule_for_discovered_machines_does_not_undo_the_operators_changes(discovering, number):
    rule = {
        "conditions": [{"op": "is-true", "args": ["{plugin_data[auto_discovered]}"]}],
        "actions": [{"op": "set-attribute", "args": ["/name", "{inventory[system_vendor][serial_number]}"]}],
    }
    with discovering.rules(rule):
        node = discovering.call_back(report(number))
        discovering.admin.patch(
            f"{NODES}/SN-{number}", [{"op": "add", "path": "/name", "value": f"db{number}"}]
        )
        assert discovering.inspect_again(node, report(number))["name"] == f"db{number}"


@pytest.mark.parametrize("posted", ["127.0.0.1%30", "127.0.0.1%2elocalhost", "127.0.0.1\\x", "localhost"])
def test_an_address_that_only_looks_trusted_is_not(discovering, number, posted):
    with discovering.rules(redfish_rule({"redfish_address": "https://{inventory[bmc_address]}"})):
        node = discovering.call_back(report(number, bmc_address=posted))
    with discovering.options("discovery", bmc_networks=["127.0.0.1/32"]):
        assert (
            "came from a callback"
            in discovering.admin.get(f"{NODES}/{node['uuid']}/validate")["power"]["reason"]
        )


def test_a_report_that_cannot_be_written_fails_its_inspection_and_a_new_one_is_not_swallowed(
    discovering, number
):
    name_it = {
        "op": "set-port-attribute",
        "args": ["{inventory[boot][pxe_interface]}", "/name", f"boot{number}"],
    }
    with discovering.rules({"actions": [name_it]}):
        discovering.call_back(report(number))
        assert "could not be processed" in discovering.call_back(report(number + 1))["last_error"]
    discovering.anyone.post("/v1/continue", report(number + 1, gpus=0), expect=404)


def test_a_node_with_an_instance_is_not_rebooted_by_either_api(discovering):
    fields = {
        "instance_uuid": str(uuid4()),
        "inspect_interface": "redfish",
        "instance_info": {"configdrive": "private"},
    }
    node = discovering.admin.enrol(None, {"redfish_address": "127.0.0.9:9"}, **fields)
    assert "which this would stop" in discovering.admin.refusal(
        409, "POST", f"/v1/introspection/{node['uuid']}"
    )
    assert node["instance_info"] == {"configdrive": "******"}


def test_an_import_knows_a_discovered_machine_by_any_of_its_macs(discovering, number):
    with discovering.options("processing", add_ports="pxe"):
        node = discovering.call_back(report(number))
    row = {"place": "row 1", "node": {"name": f"n{number}", "ports": [{"address": mac(number, 1)}]}}
    assert (
        discovering.admin.post("/baremetal/v1/node_imports", {"nodes": [row]})["nodes"][0]["uuid"]
        == node["uuid"]
    )


def test_a_machine_with_nothing_of_its_own_is_refused_with_the_reason(discovering):
    assert "matches no one node" in discovering.anyone.refusal(
        404, "POST", "/v1/continue", {"inventory": {"cpu": {"count": 1}}}
    )


def test_a_swapped_board_is_explained_and_accepted_with_name_and_history(discovering, number):
    admin, name = discovering.admin, f"n{number}"
    node = admin.awaiting(name=name, driver_info={"ipmi_address": report(number)["inventory"]["bmc_address"]})
    discovering.call_back(report(number))
    admin.provision(name, "inspect", "inspect wait")
    with discovering.options("processing", node_not_found_hook=""):
        discovering.anyone.post("/v1/continue", new_board(number), expect=409)
    assert f"rackwright node replace {name}" in admin.node_in(name, "inspect wait")["last_error"]

    rackwright("node", "replace", name, "--state-dir", discovering.state_dir)
    admin.node_in(name, "inspect wait")
    assert discovering.call_back(new_board(number))["uuid"] == node["uuid"]
    assert admin.ports_of(node).keys() == {mac(number + 1), mac(number + 1, 1)}
    assert f"The old had: MAC {mac(number)}" in admin.story(name)
    changes = admin.get(f"/v1/introspection/{name}/diff")["changes"]
    assert {
        "part": "serial number",
        "which": "",
        "before": f"SN-{number}",
        "after": f"SN-{number + 1}",
    } in changes
    assert discovering.call_back(report(number, bmc_address=None))["uuid"] != node["uuid"]


def test_a_board_that_was_discovered_is_merged_into_its_old_node(discovering, number):
    admin, old = discovering.admin, discovering.call_back(report(number))
    new = discovering.call_back(new_board(number))
    assert f"--with {new['uuid']}" in admin.story(old["uuid"])
    admin.post(f"{NODES}/{old['uuid']}/replacement", {"discovered_node": new["uuid"]})
    assert discovering.call_back(new_board(number))["uuid"] == old["uuid"]
    assert admin.ports_of(old).keys() == {mac(number + 1), mac(number + 1, 1)}
    admin.get(f"{NODES}/{new['uuid']}", expect=404)


def test_a_node_with_no_bmc_is_told_its_new_mac(discovering, number):
    node = discovering.call_back(report(number))
    discovering.admin.post(f"{NODES}/{node['uuid']}/replacement", {"macs": [mac(number + 1)]})
    discovering.admin.node_in(node["uuid"], "inspect wait")
    assert discovering.call_back(report(number + 1))["uuid"] == node["uuid"]


@pytest.mark.parametrize(
    ("networks", "headers"),
    [
        ("10.1.0.0/24", {}),
        ("", {"X-Forwarded-For": "127.0.0.1, 192.0.2.1"}),
        ("", {"Forwarded": 'for="[2001:db8::1]:80"'}),
        ("", {"Origin": "http://page.example"}),
    ],
)
def test_only_the_provisioning_networks_are_heard(start_site, networks, headers):
    site = start_site(f"[DEFAULT]\nprovisioning_networks = {networks}\n" if networks else "")
    site.admin.await_callback("n", mac(1))
    for method, path in (
        ("POST", "/v1/continue"),
        ("POST", "/baremetal/v1/continue_inspection"),
        ("GET", f"/baremetal/v1/lookup?addresses={mac(1)}"),
        ("GET", "/boot.ipxe"),
        ("GET", f"/boot/{mac(1)}/kernel"),
    ):
        site.anyone.request(method, path, report(1), headers=headers, expect=403)
    assert site.admin.node("n")["provision_state"] == "inspect wait"


def redfish_rule(driver_info):
    settings = {f"/driver_info/{key}": value for key, value in driver_info.items()} | {"/driver": "redfish"}
    return {"actions": [{"op": "set-attribute", "args": list(pair)} for pair in settings.items()]}


@pytest.mark.parametrize("way", ["network", "confirmed"])
def test_a_password_goes_to_an_address_from_a_callback_only_once_it_is_trusted(discovering, number, way):
    admin, machine = discovering.admin, discovering.rack.add(f"m{number}", hardware.L4_SERVER)
    address = machine.driver_info["redfish_address"]
    rule = redfish_rule(
        machine.driver_info | {"redfish_address": address.replace("127.0.0.1", "{inventory[bmc_address]}")}
    )
    with discovering.rules(rule):
        node = discovering.call_back(report(number, bmc_address="127.0.0.1"))
    path = f"{NODES}/{node['uuid']}"
    assert node["driver_info"]["redfish_password"] == "******"
    for route, body in (
        ("states/provision", {"target": "manage"}),
        ("states/power", {"target": "power on"}),
        ("management/boot_device", {"boot_device": "pxe"}),
    ):
        assert "outside [discovery] bmc_networks" in admin.refusal(400, "PUT", f"{path}/{route}", body)
    admin.patch(path, [{"op": "add", "path": "/extra/a", "value": 1}])
    assert admin.get(f"{path}/validate")["power"]["result"] is False
    if way == "confirmed":
        admin.patch(path, [{"op": "add", "path": "/driver_info/redfish_address", "value": address}])
    with discovering.options("discovery", bmc_networks=["127.0.0.0/8"] * (way == "network")):
        assert admin.provision(node["uuid"], "manage", "manageable")["power_state"] == "power off"
    admin.delete(path)


@pytest.mark.parametrize(
    "action",
    [
        ["set-attribute", "/driver_info/ipmi_address", "{inventory[bmc_address]}"],
        ["set-attribute", "/driver_info/redfish_address", "https://{inventory[bmc_address]}"],
        ["set-attribute", "/driver_info/ipmi_port", 624],
        ["set-attribute", "/driver_info", {}],
        ["del-attribute", "/driver_info/ipmi_address"],
    ],
)
def test_a_callback_never_changes_a_bmc_address_even_through_a_rule(discovering, number, action):
    node = discovering.admin.awaiting(
        driver_info={"ipmi_address": "bmc.example"}, extra={"serial_number": f"SN-{number}"}
    )
    with discovering.rules({"actions": [{"op": action[0], "args": action[1:]}]}):
        assert discovering.call_back(report(number))["driver_info"] == node["driver_info"]
    assert "would have changed the BMC's address" in discovering.admin.story(node["uuid"])


def test_a_running_node_takes_a_callback_only_when_it_is_asked_or_permitted(discovering, number):
    admin, host = discovering.admin, discovering.admin.add_host(f"h{number}")
    body = report(number, interfaces=[{"name": "eth0", "mac_address": host.mac}], boot={}) | {
        "boot_interface": None
    }
    discovering.anyone.post("/v1/continue", body, expect=404)
    admin.post(f"/v1/introspection/{host.name}", expect=202)
    node = discovering.call_back(body)
    assert (node["provision_state"], node["power_state"], node["properties"]["cpus"]) == (
        "active",
        "power on",
        64,
    )
    body["inventory"]["cpu"]["count"] = 32
    with discovering.options("processing", permit_active_introspection=True):
        assert discovering.call_back(body)["properties"]["cpus"] == 32


def test_a_running_host_is_inspected_through_its_agent(site, admin):
    machine = site.rack.add("m", hardware.L4_SERVER)
    machine.start_agent(admin.join_token())
    until(lambda: any(node["properties"] for node in admin.get(f"{NODES}/detail")["nodes"]))
    (machine.sysfs / "bus/pci/devices/0000:92:00.0").unlink()
    admin.post("/v1/introspection/m", expect=202)
    assert admin.inspected("m")["provision_state"] == "active"
    assert admin.get("/v1/introspection/m/diff")["changes"] == [
        {"part": "accelerator", "which": "0000:92:00.0", "before": "GPU 10de:27b8", "after": None}
    ]
