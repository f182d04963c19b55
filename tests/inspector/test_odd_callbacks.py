"""Callbacks that made Ironic or ironic-inspector refuse or lose a machine, and faults seen in the field."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.reports import GIB, disk, lldp, mac, nic, report

USB_MAC = "b0:3a:f2:b6:05:9f"


def test_a_machine_that_posts_again_is_one_node_and_is_not_altered(discovering, number):
    body = report(number)
    with ThreadPoolExecutor(6) as pool:
        uuids = set(pool.map(lambda _: discovering.anyone.post("/v1/continue", body)["uuid"], range(6)))
    node = discovering.call_back(body)
    assert uuids == {node["uuid"]}
    assert (node["provision_state"], node["driver_info"]) == (
        "enroll",
        {"ipmi_address": body["inventory"]["bmc_address"]},
    )
    assert discovering.call_back(report(number, gpus=0, bmc_address="10.9.9.9")) == node


@pytest.mark.parametrize("with_serials", [True, False])
@pytest.mark.parametrize(
    "gadget",
    [{"mac_address": USB_MAC, "driver": "cdc_ether"}, {"mac_address": "FA:4B:7F:00:00:01"}, {"driver": None}],
    ids=["known-driver", "hpe-block", "old-agent"],
)
def test_machines_that_share_a_usb_mac_are_all_enrolled_and_none_is_known_by_it(
    discovering, number, gadget, with_serials
):
    shared, nodes = nic("usb0", mac(number, 99)) | gadget, []
    for each in range(number, number + 6):
        body = report(
            each,
            nics=1,
            **(
                {}
                if with_serials
                else {"system_vendor": {"serial_number": "Default string"}, "bmc_address": None}
            ),
        )
        body["inventory"]["interfaces"].append(shared)
        nodes.append(discovering.call_back(body))
        assert discovering.call_back(body)["uuid"] == nodes[-1]["uuid"]
    assert len({node["uuid"] for node in nodes}) == 6
    # Nothing marks an old agent's USB NIC until a second machine shows it.
    for each, node in list(enumerate(nodes, number))[gadget == {"driver": None} :]:
        assert discovering.admin.ports_of(node).keys() == {mac(each)}
        assert "usb0" in warnings(node) or shared["mac_address"] in warnings(node)


def warnings(node):
    return " ".join(node["driver_internal_info"].get("inspection_warnings", ()))


@pytest.mark.parametrize("content_type", [None, "text/plain", "application/x-www-form-urlencoded"])
@pytest.mark.parametrize("path", ["/v1/continue", "/baremetal/v1/continue_inspection"])
def test_the_content_type_does_not_matter(discovering, number, content_type, path):
    headers = {"Content-Type": content_type, "OpenStack-API-Version": None}
    assert discovering.anyone.post(path, data=json.dumps(report(number)), headers=headers).keys() == {"uuid"}


def test_an_error_with_no_inventory_is_refused_with_that_error_and_enrols_nothing(discovering, number):
    for body in ({"error": "no disks"}, {"error": "no disks", "boot_interface": mac(number)}):
        assert "no disks" in discovering.anyone.refusal(400, "POST", "/v1/continue", body)
    assert "no disks" in discovering.admin.story(mac(number))
    assert discovering.admin.get(f"/baremetal/v1/ports?address={mac(number)}")["ports"] == []


def test_a_number_too_large_for_a_float_is_stored_as_null(discovering, number):
    body = json.dumps(report(number) | {"odd": 0.125}).replace("0.125", "1e999")
    node = discovering.admin.inspected(discovering.anyone.post("/v1/continue", data=body)["uuid"])
    assert discovering.admin.get(f"/v1/introspection/{node['uuid']}/data")["odd"] is None


def test_an_optional_collectors_error_is_a_warning(discovering, number):
    node = discovering.call_back(report(number) | {"error": "collector lldp failed"})
    assert (node["last_error"], node["properties"]["cpus"]) == (None, 64)
    assert "collector lldp failed" in warnings(node)


@pytest.mark.parametrize(
    "address",
    [None, "", 7, "00:00:00:00:00:00", "20:00:00:25:b5:00:00:0f", ":".join(["80"] * 20)],
    ids=["null", "empty", "number", "zero", "fibre-channel", "20-octets"],
)
def test_a_nic_with_no_usable_mac_is_skipped_alone(discovering, number, address):
    body = report(number)
    body["inventory"]["interfaces"][:0] = [nic("odd0", address, lldp=lldp("x")), "not a NIC"]
    node = discovering.call_back(body)
    assert discovering.admin.ports_of(node).keys() == {mac(number), mac(number, 1)}
    assert "odd0" in warnings(node)


@pytest.mark.parametrize(
    ("tlvs", "recorded"),
    [
        ([*lldp("swp1"), [5, "ff fe"], [4, "zz"], [127, "00"], [7], "x", [None, None], [8, ""]], True),
        ([[1, "07" + b"leaf1".hex()], [2, "05" + b"swp1".hex()]], False),
        ([[1, "04020000000001"]], False),
        ([[1, "040200"], [2, "05fffe"]], False),
        ("text", False),
    ],
    ids=["bad-among-good", "chassis-not-a-mac", "no-port-id", "short-and-not-utf8", "not-a-list"],
)
def test_a_bad_lldp_tlv_is_dropped_and_the_inspection_finishes(discovering, number, tlvs, recorded):
    body = report(number)
    body["lldp_raw"]["eth0"] = tlvs
    node = discovering.call_back(body)
    cables = {
        address: port["local_link_connection"] for address, port in discovering.admin.ports_of(node).items()
    }
    assert cables[mac(number)] == (
        {"switch_id": "02:00:00:00:00:01", "port_id": "swp1", "switch_info": "leaf1"} if recorded else {}
    )
    assert (cables[mac(number, 1)]["port_id"], node["last_error"]) == (f"swp{number}/1", None)
    assert warnings(node)


def test_no_disks_no_physical_memory_and_a_nul_in_the_serial_are_accepted(discovering, number):
    vendor = {"serial_number": f"SN-{number}\0\0", "manufacturer": "Ac\0me"}
    body = report(number, disks=0, memory={"total": 8 * GIB, "physical_mb": None}, system_vendor=vendor)
    properties = discovering.call_back(body)["properties"]
    assert [properties[key] for key in ("local_gb", "memory_mb", "vendor")] == [0, 8192, "Acme"]


@pytest.mark.parametrize(
    "unset", [{"bmc_address": "0.0.0.0"}, {"bmc_address": ""}, {"bmc_address": None, "bmc_v6address": "::"}]
)
def test_an_unset_bmc_address_is_absent(discovering, number, unset):
    blank = {"system_vendor": {"serial_number": "To be filled by O.E.M."}} | unset
    nodes = [
        discovering.call_back(report(each, **blank) | {"ipmi_address": "0.0.0.0"})
        for each in (number, number + 1)
    ]
    assert nodes[0]["uuid"] != nodes[1]["uuid"]
    assert [node["driver_info"] for node in nodes] == [{}, {}]


def test_a_body_past_the_limits_is_refused_and_a_bulky_one_stays_off_the_node(discovering, number):
    deep = json.dumps(report(number) | {"data": json.loads("[" * 30 + "]" * 30)})
    assert "nested more than 25" in discovering.anyone.refusal(400, "POST", "/v1/continue", data=deep)
    discovering.anyone.post("/v1/continue", report(number) | {"logs": "A" * 17 * 2**20}, expect=413)
    rows = [["disk", f"sd{n}", "note", "x" * 200] for n in range(5000)]
    node = discovering.call_back(report(number) | {"data": rows})
    assert len(json.dumps(node)) < 5000
    assert len(discovering.admin.get(f"/v1/introspection/{node['uuid']}/data")["extra"]["disk"]) == 5000


@pytest.mark.parametrize("shared", [{"bmc"}, {"serial"}, {"bmc", "serial"}])
def test_machines_that_share_a_bmc_address_or_a_serial_number_are_told_apart_by_mac(
    discovering, number, shared
):
    same = {"bmc_address": f"10.8.0.{number // 10}"} if "bmc" in shared else {}
    same |= {"system_vendor": {"serial_number": f"chassis-{number}"}} if "serial" in shared else {}
    bodies = [report(each, **same) for each in range(number, number + 7)]
    uuids = [discovering.call_back(body)["uuid"] for body in bodies]
    assert len(set(uuids)) == 7
    assert [discovering.call_back(body)["uuid"] for body in bodies] == uuids


def test_an_infiniband_port_keeps_its_client_id(discovering, number):
    body, client_id = report(number), "ff:00:00:00:00:00:02:00:00:02:c9:00:0c:42:a1:03:00:00:00:01"
    body["inventory"]["interfaces"][1] |= {"name": "ib0", "client_id": client_id}
    assert discovering.admin.ports_of(discovering.call_back(body))[mac(number, 1)]["extra"] == {
        "client-id": client_id
    }


@pytest.mark.parametrize("address", ["2001:db8::5", "fe80::1%eth1"])
def test_a_nic_with_only_an_ipv6_address_is_active(discovering, number, address):
    body = report(number, nics=3)
    body["inventory"]["interfaces"][1]["ipv6_address"] = address
    with discovering.options("processing", add_ports="active"):
        node = discovering.call_back(body)
    assert discovering.admin.ports_of(node).keys() == {mac(number), mac(number, 1)}
    data = discovering.admin.get(f"/v1/introspection/{node['uuid']}/data")
    assert data["all_interfaces"]["eth1"]["ip"] == address.partition("%")[0]


@pytest.mark.parametrize(
    ("key", "spelling"),
    [("ipmi_address", "{}"), ("ipmi_address", "[{}]"), ("redfish_address", "https://[{}]:8443")],
)
def test_a_node_with_no_ports_is_found_by_its_ipv6_bmc_address(discovering, number, key, spelling):
    node = discovering.admin.awaiting(driver_info={key: spelling.format(f"2001:DB8:0::{number}")})
    assert (
        discovering.call_back(report(number, bmc_address="0.0.0.0", bmc_v6address=f"2001:db8::{number}"))[
            "uuid"
        ]
        == node["uuid"]
    )


def test_a_node_with_no_ports_is_found_by_its_serial_number(discovering, number):
    node = discovering.admin.awaiting(extra={"serial_number": f"SN-{number}"})
    done = discovering.call_back(report(number))
    assert (done["uuid"], done["provision_state"]) == (node["uuid"], "manageable")


@pytest.mark.parametrize(("others", "local_gb"), [([], 0), ([disk("sdb", 100, "B")], 99)])
def test_an_empty_virtual_drive_is_no_disk(discovering, number, others, local_gb):
    body = report(number)
    body["root_disk"], body["inventory"]["disks"] = (floppy := disk("sda", 0, "F")), [floppy, *others]
    assert discovering.call_back(body)["properties"]["local_gb"] == local_gb


def test_a_lun_counts_once_however_many_paths_it_has_and_raid_volumes_each_count(discovering, number):
    def with_paths(count):
        body = report(number)
        luns = [disk(f"sd{n}", 500, "LUN", wwn="0x6001") for n in range(count)]
        volumes = [
            disk(f"v{n}", 100, "CARD", wwn="0x6002", wwn_with_extension=f"0x6002{n}") for n in range(2)
        ]
        body["inventory"]["disks"] = luns + volumes
        return body

    node = discovering.call_back(with_paths(4))
    changed = with_paths(2)
    del changed["inventory"]["disks"][-1]
    discovering.inspect_again(node, changed)
    [change] = discovering.admin.get(f"/v1/introspection/{node['uuid']}/diff")["changes"]
    assert (change["which"], change["after"]) == ("0x60021", None)


def test_an_upper_case_mac_finds_its_port(discovering, number):
    node = discovering.admin.await_callback(f"n{number}", mac(number).upper())
    body = json.loads(json.dumps(report(number)).replace(mac(number), mac(number).upper()))
    assert discovering.call_back(body)["uuid"] == node["uuid"]
    assert discovering.admin.ports_of(node).keys() == {mac(number), mac(number, 1)}


def test_vlans_give_one_port_and_make_their_parent_active(discovering, number):
    body = report(number, nics=3)
    body["inventory"]["interfaces"][:0] = [
        nic(f"eth1.{vlan}", mac(number, 1), ipv4_address="10.5.0.9") for vlan in (7, 8)
    ]
    with discovering.options("processing", add_ports="active"):
        ports = discovering.admin.ports_of(discovering.call_back(body))
    assert ports.keys() == {mac(number), mac(number, 1)}
    assert ports[mac(number, 1)]["local_link_connection"]["port_id"] == f"swp{number}/1"


def test_a_rule_that_names_a_missing_field_finds_it_empty(discovering, number):
    rules = [
        {
            "conditions": [{"op": "is-empty", "args": ["{inventory[absent][deeper]}"]}],
            "actions": [{"op": "add-trait", "args": ["CUSTOM_A"]}],
        },
        {
            "conditions": [{"op": "is-empty", "field": "data://inventory.absent"}],
            "actions": [{"action": "add-trait", "name": "CUSTOM_B"}],
        },
    ]
    with discovering.rules(*rules):
        assert {"CUSTOM_A", "CUSTOM_B"} <= set(discovering.call_back(report(number))["traits"])


def test_an_ocata_agents_report_is_understood(discovering, number):
    old_nic = ("name", "mac_address", "ipv4_address", "has_carrier", "vendor", "product", "client_id")
    body = report(number, bmc_address=None)
    inventory = body["inventory"]
    inventory["interfaces"] = [
        {key: each[key] for key in old_nic} | {"lldp": lldp("old")} for each in inventory["interfaces"]
    ]
    del inventory["bmc_v6address"], inventory["system_vendor"]["firmware"], inventory["cpu"]["socket_count"]
    old = {
        "inventory": inventory,
        "ipmi_address": "10.7.0.1",
        "pci_devices": [{"vendor_id": "10de", "product_id": "1db4"}],
    }
    node = discovering.call_back(old | {"boot_interface": body["boot_interface"], "error": None})
    assert (node["driver_info"], node["properties"]["local_gb"]) == ({"ipmi_address": "10.7.0.1"}, 479)
    assert discovering.admin.ports_of(node)[mac(number)]["local_link_connection"]["port_id"] == "old"
    assert "[accelerators] known_devices" in warnings(node)


@pytest.mark.parametrize(
    "odd", [None, 7, "x", [], [[]], [7], {"a": 1}, {"ram": [{}]}, {"memory": 1}], ids=repr
)
def test_no_malformed_collector_fails_the_inspection(discovering, number, odd):
    keys = (
        "root_disk",
        "boot_interface",
        "configuration",
        "logs",
        "pci_devices",
        "numa_topology",
        "data",
        "lldp_raw",
        "dmi",
        "usb_devices",
        "error",
    )
    body = report(number, cpu=odd, memory=odd, boot=odd, system_vendor=odd, bmc_address=odd) | dict.fromkeys(
        keys, odd
    )
    body["inventory"]["disks"] = odd
    node = discovering.call_back(body)
    assert (node["last_error"], len(discovering.admin.ports_of(node))) == (None, 2)
