"""Power sync, staggering and out-of-band inspection, with simulated Redfish BMCs."""

from datetime import datetime

from inventory_api import nodes
from rackwright.simulator import hardware
from tests.harness.waiting import until

NODES = "/baremetal/v1/nodes"


def managed(site, name):
    machine = site.rack.add(name, hardware.L4_SERVER)
    site.admin.enrol(name, machine.driver_info, resource_class="gpu")
    site.admin.provision(name, "manage", "manageable")
    return machine


def test_the_sync_records_the_power_and_a_dead_bmc_means_maintenance_until_it_answers(start_site):
    site = start_site("[conductor]\nsync_power_state_interval = 0.05\n")
    admin, machine = site.admin, managed(site, "m")
    admin.provision("m", "provide", "available")
    machine.bmc.powered = True
    until(lambda: admin.node("m")["power_state"] == "power on")
    assert "The BMC reports power on, which was not asked for here." in admin.story("m")

    right, machine.bmc.password = machine.bmc.password, "changed"
    node = until(lambda: (node := admin.node("m"))["maintenance"] and node)
    assert (node["fault"], node["power_state"]) == ("power failure", None)
    assert "refused redfish_username" in node["maintenance_reason"]
    assert admin.get("/placement/resource_providers")["resource_providers"] == []

    machine.bmc.password = right
    node = until(lambda: not (node := admin.node("m"))["maintenance"] and node)
    assert (node["fault"], node["power_state"], machine.bmc.commands) == (None, "power on", [])
    assert len(admin.get("/placement/resource_providers")["resource_providers"]) == 1


def test_power_ons_take_turns(start_site):
    site = start_site("[conductor]\npower_on_interval = 3600\n")
    machines = {name: managed(site, name) for name in "abc"}
    for name in machines:
        site.admin.put(f"{NODES}/{name}/states/power", {"target": "power on"})

    def turns():
        with site.runtime.db.read() as conn:
            intents = [nodes.get(conn, name).intent for name in machines]
        found = sorted(
            datetime.fromisoformat(each["power_on_at"]) for each in intents if each.get("power_on_at")
        )
        return found if len(found) == 2 and {} in intents else None

    second, third = until(turns)
    assert ((third - second).total_seconds(), sum(each.bmc.powered for each in machines.values())) == (
        3600,
        1,
    )


def test_a_machine_is_inspected_through_its_bmc_alone(site, admin):
    machine, root = managed(site, "m"), "/redfish/v1/Systems/m"
    usual = machine.bmc.documents()

    def collection(name, *members):
        paths = [f"{root}/{name}/{number}" for number in range(len(members))]
        return {f"{root}/{name}": {"Members": [{"@odata.id": path} for path in paths]}} | dict(
            zip(paths, members, strict=True)
        )

    usual[root] |= {
        name: {"@odata.id": f"{root}/{name}"}
        for name in ("Processors", "Memory", "Storage", "PCIeDevices", "SimpleStorage")
    }
    cpu = {"ProcessorType": "CPU", "TotalThreads": 24, "InstructionSet": "x86-64"}
    drives = [
        {"@odata.id": f"{root}/Drives/0"},
        {"@odata.id": "http://127.0.0.1:9/elsewhere"},
        {"@odata.id": f"{root}/gone"},
    ]
    machine.bmc.documents = lambda: {
        **usual,
        **collection("Processors", cpu, cpu, cpu | {"Status": {"State": "Absent"}}),
        **collection("Memory", {"CapacityMiB": 32768, "Id": "A1"}, {"CapacityMiB": 32768, "Id": "A2"}),
        **collection("Storage", {"Drives": drives}),
        **collection("Drives", {"Id": "d", "CapacityBytes": 100 * 2**30}),
        **collection("PCIeDevices", {"Id": "gpu", "PCIeFunctions": {"@odata.id": f"{root}/Functions"}}),
        **collection(
            "Functions", {"Id": "0", "VendorId": "0x10DE", "DeviceId": "0x27b8", "ClassCode": "0x030200"}
        ),
    }
    admin.patch(f"{NODES}/m", [{"op": "add", "path": "/inspect_interface", "value": "redfish"}])
    node = admin.provision("m", "inspect", "manageable")
    assert [node["properties"][key] for key in ("cpus", "cpu_arch", "memory_mb", "local_gb")] == [
        48,
        "x86_64",
        65536,
        99,
    ]
    assert ("CUSTOM_NVIDIA_27B8" in node["traits"], machine.bmc.commands) == (True, [])
    assert admin.ports_of(node).keys() == {hardware.mac(1), hardware.mac(1, 1)}
