import pytest

from tests.harness.reports import disk, large_report, mac, report


def test_a_gpu_servers_report_gives_properties_traits_ports_and_plugin_data(discovering, number):
    aliases = [
        '{"vendor_id": "10DE", "product_id": "2330", "name": "h100"}',
        '{"vendor_id": "1", "product_id": "2", "name": "absent"}',
    ]
    with (
        discovering.options("pci_devices", alias=aliases),
        discovering.options("port_physnet", cidr_map=["10.1.0.0/16:front"]),
    ):
        node = discovering.call_back(large_report(number))
    properties, port = node["properties"], discovering.admin.ports_of(node)[mac(number)]
    assert (
        properties["capabilities"]
        == "boot_mode:uefi,cpu_aes:true,cpu_hugepages:true,cpu_hugepages_1g:true,cpu_vt:true,h100:8"
    )
    assert [each["numa_node"] for each in properties["accelerators"]] == [0] * 4 + [1] * 4
    assert properties["numa_nodes"][1] == {
        "id": 1,
        "memory_mb": 131072,
        "cpus": 32,
        "nics": ["eth3", "eth4", "eth5"],
    }
    assert {"CUSTOM_NVIDIA_2330", "HW_ARCH_X86_64", "HW_CPU_X86_AVX2"} <= set(node["traits"])
    assert (port["physical_network"], port["pxe_enabled"]) == ("front", True)
    data = discovering.admin.get(f"/baremetal/v1/nodes/{node['uuid']}/inventory")["plugin_data"]
    assert data["parsed_lldp"]["eth0"] == {
        "switch_chassis_id": "02:00:00:00:00:01",
        "switch_port_id": f"swp{number}/0",
        "switch_system_name": "leaf1",
        "switch_port_untagged_vlan_id": 100,
        "switch_port_vlans": [{"id": 100, "name": "prod"}],
        "switch_port_mtu": 9216,
    }
    assert (type(data["extra"]["cpu"]["item_0"]["key_0"]), data["auto_discovered"], "logs" in data) == (
        int,
        True,
        False,
    )


@pytest.mark.parametrize(("before", "after"), [({"fpga": 2}, "fpga:0"), ("old_fpga:2", "old_fpga:2")])
def test_only_a_count_that_the_node_had_falls_to_zero(discovering, number, before, after):
    discovering.admin.awaiting(extra={"serial_number": f"SN-{number}"}, properties={"capabilities": before})
    with discovering.options("pci_devices", alias=['{"vendor_id": "1", "product_id": "2", "name": "fpga"}']):
        found = discovering.call_back(report(number))["properties"]["capabilities"]
    assert [each for each in found.split(",") if "fpga" in each] == [after]


def test_a_trait_goes_with_its_hardware_and_the_operators_stays(discovering, number):
    node = discovering.call_back(report(number))
    discovering.admin.put(f"/baremetal/v1/nodes/{node['uuid']}/traits/CUSTOM_MINE")
    traits = discovering.inspect_again(node, report(number, gpus=0))["traits"]
    assert [trait for trait in traits if trait.startswith("CUSTOM")] == ["CUSTOM_MINE"]


@pytest.mark.parametrize(
    ("add", "keep", "nics"),
    [
        ("pxe", "all", {0, 2, 9}),
        ("pxe", "present", {0, 2}),
        ("pxe", "added", {0}),
        ("all", "added", {0, 1, 2}),
        ("disabled", "all", {2, 9}),
    ],
)
def test_add_ports_and_keep_ports(discovering, number, add, keep, nics):
    node = discovering.admin.await_callback(f"n{number}", mac(number, 2))
    discovering.admin.post("/baremetal/v1/ports", {"node_uuid": node["uuid"], "address": mac(number, 9)})
    with discovering.options("processing", add_ports=add, keep_ports=keep):
        discovering.call_back(report(number, nics=3))
    ports = discovering.admin.ports_of(node)
    assert {address: port["pxe_enabled"] for address, port in ports.items()} == {
        mac(number, n): n in (0, 9) for n in nics
    }


def test_without_overwrite_existing_the_operators_values_stay(discovering, number):
    discovering.admin.awaiting(
        extra={"serial_number": f"SN-{number}"}, properties={"cpus": 2, "capabilities": "boot_mode:bios"}
    )
    with discovering.options("processing", overwrite_existing=False):
        properties = discovering.call_back(report(number))["properties"]
    assert (properties["cpus"], properties["memory_mb"], properties["capabilities"][:14]) == (
        2,
        262144,
        "boot_mode:bios",
    )


@pytest.mark.parametrize(
    ("hints", "outcome"),
    [
        ({"size": 200}, 199),
        ({"size": ">= 250"}, 299),
        ({"serial": "b"}, 199),
        ({"name": "s== /dev/sdc"}, 299),
        ({"model": "Slow Big Disk"}, 299),
        ({"model": "<in> big disk", "rotational": "true"}, 299),
        ({"wwn": "<or> 0x1 <or> 0x2"}, 199),
        ({"rotational": False, "size": "> 100"}, 199),
        (
            {"serial": "Z"},
            "No disk fits the root_device hints {'serial': 'Z'} in properties.root_device. "
            "The machine has: /dev/sda (100 GiB",
        ),
        ({"size": "big"}, "big is not a usable hint"),
        ({"colour": "red"}, "with keys among name, size"),
    ],
)
def test_root_device_hints(discovering, number, hints, outcome):
    discovering.admin.awaiting(extra={"serial_number": f"SN-{number}"}, properties={"root_device": hints})
    body = report(number)
    body["inventory"]["disks"] = [
        disk("sda", 100, "A"),
        disk("sdb", 200, "B", wwn="0x2"),
        disk("sdc", 300, "C", model="Slow Big Disk", rotational=True),
    ]
    node = discovering.call_back(body)
    assert node["properties"].get("local_gb") == outcome or outcome in node["last_error"]


def test_ironics_hook_names_a_list_of_known_devices_and_raid_device(start_site, tmp_path):
    (tmp_path / "known.yaml").write_text(
        "pci_devices:\n- {vendor_id: 8086, device_id: 0435, type: QAT, device_info: Crypto}\n"
    )
    site = start_site(
        "[processing]\nnode_not_found_hook = enroll\nprocessing_hooks = ports, raid-device,accelerators\n"
        f"[accelerators]\nknown_devices = {tmp_path}/known.yaml\n"
    )
    node = site.call_back(report(1) | {"pci_devices": [{"vendor_id": "8086", "product_id": "0435"}]})
    assert [(each["type"], each["device_info"]) for each in node["properties"]["accelerators"]] == [
        ("QAT", "Crypto")
    ]
    assert "cpus" not in node["properties"]
    assert site.inspect_again(node, report(1, disks=3))["properties"]["root_device"] == {"serial": "D1-2"}
