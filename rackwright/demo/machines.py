"""The demo's beginning: from unknown machines to hosts."""

import platform
import tempfile
from pathlib import Path
from typing import Any

from inventory_api.boot import ramdisk
from rackwright.bundles import packing
from rackwright.cli import output
from rackwright.cli.host import print_hosts
from rackwright.client import Client
from rackwright.demo.narrator import INDENT, DemoFailed, Narrator
from rackwright.simulator import disks, hardware
from rackwright.simulator.rack import Machine, Rack

ZONES = ("east", "west")
GPU_POOL = "gpu-pool"
_MODELS = (hardware.H100_SERVER, hardware.L4_SERVER, hardware.CPU_SERVER)
_ROWS_SHOWN = 12
_IMAGE = "made-up-linux"


def build(rack: Rack, size: int) -> dict[str, list[Machine]]:
    """Fill the rack, and return its machines by zone."""
    zones: dict[str, list[Machine]] = {}
    for number in range(size):
        zone, place = ZONES[number % 2], number // 2
        model = _MODELS[place % len(_MODELS)]
        name = f"{'gpu' if model.gpus else 'cpu'}-{zone}-{place + 1:02d}"
        zones.setdefault(zone, []).append(rack.add(name, model))
    return zones


def inspect(narrator: Narrator, client: Client, rack: Rack) -> None:
    narrator.chapter("Enrol and inspect (simulated BMCs and network boot; real collector)")
    narrator.say(
        "Only each BMC's address and password are known. Each is set to boot from the network and powered on."
    )
    for machine in rack.machines:
        node = {"name": machine.name, "driver": "redfish", "driver_info": machine.driver_info}
        client.call("baremetal", "POST", "/v1/nodes", node)
    for verb, state, label in (
        ("manage", "manageable", "BMCs verified"),
        ("inspect", "manageable", "Inspected and powered off"),
        ("provide", "available", "Available"),
    ):
        for machine in rack.machines:
            client.call("baremetal", "PUT", f"/v1/nodes/{machine.name}/states/provision", {"target": verb})
        _await(narrator, client, rack, label, state)
    ports = {
        port["node_uuid"]: port["address"] for port in client.each("baremetal", "/v1/ports/detail", "ports")
    }
    rows = (
        (
            node["name"],
            ports[node["uuid"]],
            *(node["properties"][name] for name in ("cpus", "memory_mb", "local_gb")),
            len(node["properties"]["accelerators"]),
        )
        for node in _nodes(client)[:_ROWS_SHOWN]
    )
    output.print_table(("Node", "Port", "CPUs", "Memory MiB", "Disk GiB", "GPUs"), rows, indent=INDENT)


def join(narrator: Narrator, client: Client, rack: Rack, zones: dict[str, list[Machine]]) -> None:
    narrator.chapter(
        "Deploy and join (simulated ramdisks and disks; real downloads, config drives and agents)"
    )
    _upload_image_and_agent(client)
    narrator.say(
        f"Each disk gets the image {_IMAGE}, and a config drive with a join token for that machine alone."
    )
    for zone in zones:
        _aggregate(client, f"rack-{zone}", zone, rack=f"rack-{zone}")
    _aggregate(client, GPU_POOL, None, require_highstate="true")
    for zone, machines in zones.items():
        for machine in machines:
            terms = {"enable": True, "aggregates": [f"rack-{zone}", *[GPU_POOL] * bool(machine.model.gpus)]}
            order = {"image": _IMAGE, "join": terms}
            client.call("baremetal", "POST", f"/v1/nodes/{machine.name}/deployment", order)
    _await(narrator, client, rack, "Written, and booted from disk", "active")

    def reporting() -> int:
        if failure := next((machine.failure for machine in rack.machines if machine.failure), None):
            raise DemoFailed(f"An agent stopped: {failure}")
        expected = {machine.name: machine.model.gpus for machine in rack.machines}
        return sum(
            "VCPU" in host["resources"]
            and host["resources"].get("PGPU", {}).get("capacity", 0) == expected[host["name"]]
            for host in _hosts(client)
        )

    narrator.wait("Joined and reporting CPUs, memory, disk and GPUs", len(rack.machines), reporting)
    narrator.say(
        f"Each host is linked to its node and its hardware. Aggregates make the zones {' and '.join(zones)}."
    )
    print_hosts(_hosts(client)[:_ROWS_SHOWN], INDENT)


def _aggregate(client: Client, name: str, zone: str | None, **metadata: str) -> None:
    new = {"aggregate": {"name": name, "availability_zone": zone}}
    number = client.call("compute", "POST", "/os-aggregates", new)["aggregate"]["id"]
    client.call(
        "compute", "POST", f"/os-aggregates/{number}/action", {"set_metadata": {"metadata": metadata}}
    )


def _upload_image_and_agent(client: Client) -> None:
    """The simulated machines read the boot script, but run neither the kernel nor the bundle."""
    for name in (ramdisk.KERNEL, ramdisk.INITRAMFS, _IMAGE):
        image = client.call("image", "POST", "/v2/images", {"name": name})["id"]
        client.request("image", "PUT", f"/v2/images/{image}/file", data=disks.image(2**20))
    with tempfile.TemporaryDirectory() as folder:
        packing.pack(packing.Recipe(platform.machine(), None, None), bundle := Path(folder, "bundle"))
        client.request("identity", "PUT", f"/bundles/{platform.machine()}", data=bundle.read_bytes())


def _await(narrator: Narrator, client: Client, rack: Rack, label: str, state: str) -> None:
    def arrived() -> int:
        nodes = _nodes(client)
        if failed := next((node for node in nodes if node["last_error"]), None):
            raise DemoFailed(f"Node {failed['name']} failed: {failed['last_error']}")
        return sum(node["provision_state"] == state for node in nodes)

    narrator.wait(label, len(rack.machines), arrived)


def _nodes(client: Client) -> list[Any]:
    return list(client.each("baremetal", "/v1/nodes/detail", "nodes"))


def _hosts(client: Client) -> list[Any]:
    return sorted(client.each("placement", "/hosts", "hosts"), key=lambda host: str(host["name"]))
