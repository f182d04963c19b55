"""The stock client, pyghmi, ipmi_sim, QEMU, our dnsmasq, iPXE and the real agent, end to end."""

import tarfile

import pytest

from tests.harness.commands import openstack, rackwright
from tests.harness.waiting import until
from tests.rigs.conftest import BMC, LEASING, OTHER_MAC, PXE_MAC

pytestmark = pytest.mark.rig


def inspect_with_the_stock_client(lab, machine, mode):
    def node(*words, **more):
        return openstack(lab.state_dir, "baremetal", "node", *words, **more)

    lab.upload_ramdisk()
    settings = [f"--driver-info={key}={value}" for key, value in machine.driver_info.items()]
    node("create", "--name", "lab", "--driver", "ipmi", *settings)
    node("manage", "lab", "--wait", "60", as_json=False)
    node("inspect", "lab", "--wait", "600", as_json=False)

    shown = node("show", "lab")
    assert (shown["provision_state"], shown["power_state"], shown["last_error"]) == (
        "manageable",
        "power off",
        None,
    )
    assert (machine.powered, machine.commands) == (False, ["set boot pxe", "set power 1", "set power 0"])
    properties = shown["properties"]
    assert [properties[key] for key in ("cpus", "cpu_arch", "memory_mb", "local_gb")] == [
        2,
        "x86_64",
        2048,
        7,
    ]
    assert f"boot_mode:{mode}" in properties["capabilities"]
    assert [each["cpus"] for each in properties["numa_nodes"]] == [1, 1]
    assert "inspection_warnings" not in shown["driver_internal_info"]
    assert [port["address"] for port in lab.admin.get("/baremetal/v1/ports")["ports"]] == [PXE_MAC]
    inventory = lab.admin.get("/baremetal/v1/nodes/lab/inventory")["inventory"]
    assert (inventory["bmc_address"], inventory["system_vendor"]["serial_number"]) == (BMC, "SN0001")
    assert {nic["mac_address"] for nic in inventory["interfaces"]} == {PXE_MAC, OTHER_MAC}
    assert {disk["serial"]: disk["size"] >> 30 for disk in inventory["disks"]} == {"VD0001": 20, "NV0001": 8}


@pytest.mark.parametrize("mode", ["bios", "uefi"])
def test_a_machine_known_only_by_its_bmc_is_inspected_and_powered_off(lab, mode):
    lab.serve(LEASING)
    inspect_with_the_stock_client(lab, lab.machine(uefi=mode == "uefi"), mode)
    rackwright("node", "logs", "lab", "-o", lab.folder / "logs.tar.gz", "--state-dir", lab.state_dir)
    with tarfile.open(lab.folder / "logs.tar.gz") as logs:
        assert "dmesg" in logs.getnames()
    assert lab.neighbour("again").lease(PXE_MAC) is None


@pytest.mark.parametrize("mode", ["bios", "uefi"])
def test_proxy_mode_boots_a_machine_beside_another_dhcp_server(lab, mode):
    other = lab.neighbour("other")
    other.ip("addr add 10.77.0.2/24 dev eth0")
    options = (
        "--no-daemon --conf-file=/dev/null --port=0 --no-ping --leasefile-ro "
        "--dhcp-range=10.77.0.50,10.77.0.60"
    )
    dhcp = lab.spawn(*options.split(), program=[*other.prefix, "dnsmasq"])
    dhcp.says("IP range")
    lab.serve("10.77.0.0/24 proxy")
    inspect_with_the_stock_client(lab, lab.machine(uefi=mode == "uefi"), mode)
    assert f"{PXE_MAC}" in dhcp.output.partition("DHCPACK")[2]
    assert "DHCPACK" not in lab.server.output


def test_an_unknown_machine_is_discovered_with_every_collector(lab):
    collectors = "default,logs,pci-devices,numa-topology,dmi-decode,lldp,usb-devices,extra-hardware"
    lab.serve(LEASING, config=f"collectors = {collectors}\n[processing]\nnode_not_found_hook = enroll\n")
    lab.upload_ramdisk()
    lab.machine(uefi=False).chassis("set", "power", "1")

    def finished():
        return [each for each in lab.admin.get("/v1/introspection")["introspection"] if each["finished"]]

    [status] = until(finished, limit=600)
    node, data = lab.admin.node(status["uuid"]), lab.admin.get(f"/v1/introspection/{status['uuid']}/data")
    assert (status["error"], data["error"], node["provision_state"]) == (None, None, "enroll")
    assert node["driver_info"] == {"ipmi_address": BMC}
    assert data["extra"]["memory"]["total"]["size"] == 2**31
    assert {"dmi", "lldp_raw", "usb_devices", "pci_devices", "numa_topology"} <= data.keys()
