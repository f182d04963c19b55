"""The demo's first half: from unknown machines to configured hosts."""

from typing import Any

from rackwright import state_runs
from rackwright.cli import output
from rackwright.cli.host import print_hosts
from rackwright.client import Client
from rackwright.demo.narrator import INDENT, DemoFailed, Narrator
from rackwright.simulator import hardware
from rackwright.simulator.rack import Machine, Rack

ZONES = ("east", "west")
_MODELS = (hardware.H100_SERVER, hardware.L4_SERVER, hardware.CPU_SERVER)
_ROWS_SHOWN = 12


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
        _request(narrator, client, rack, label, "provision", verb, state)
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
    narrator.chapter("Join as hosts (real agents on simulated sysfs; no OS is installed)")
    _request(narrator, client, rack, "Powered on", "power", "power on", "power on")
    token = client.call("identity", "POST", "/hosts/tokens", {"uses": len(rack.machines), "enable": True})[
        "token"
    ]
    for machine in rack.machines:
        machine.start_agent(token)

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
    for zone, machines in zones.items():
        new = {"aggregate": {"name": f"rack-{zone}", "availability_zone": zone}}
        aggregate = client.call("compute", "POST", "/os-aggregates", new)["aggregate"]
        action = f"/os-aggregates/{aggregate['id']}/action"
        client.call("compute", "POST", action, {"set_metadata": {"metadata": {"rack": aggregate["name"]}}})
        for machine in machines:
            client.call("compute", "POST", action, {"add_host": {"host": machine.name}})
    narrator.say(
        f"Each host is linked to its node, now active. Aggregates make the zones {' and '.join(zones)}."
    )
    print_hosts(_hosts(client)[:_ROWS_SHOWN], INDENT)


def configure(narrator: Narrator, client: Client) -> None:
    narrator.chapter(
        "Configure from SLS files (real state engine; this tree writes only in the state folder)"
    )
    if not _apply(narrator, client, "First run") or _apply(narrator, client, "Second run"):
        raise DemoFailed("The first run should have changed something, and the second nothing.")


def _apply(narrator: Narrator, client: Client, label: str) -> int:
    job = client.call("state", "POST", "/v1/jobs", {"target": "*"})
    results: list[dict[str, Any]] = []
    endings = state_runs.follow(client, job)

    def ended() -> int:
        results.append(result := next(endings))
        if result["status"] != "succeeded":
            raise DemoFailed(
                f"The states of {result['name']} {result['status']}: {result['error'] or result['states']}"
            )
        return len(results)

    narrator.wait(f"{label} of state apply '*'", len(job["hosts"]), ended)
    changed: int = sum(result["changed"] for result in results)
    narrator.say(f"{sum(result['total'] for result in results)} states, {changed} changed", depth=2)
    return changed


def _request(
    narrator: Narrator, client: Client, rack: Rack, label: str, kind: str, target: str, state: str
) -> None:
    for machine in rack.machines:
        client.call("baremetal", "PUT", f"/v1/nodes/{machine.name}/states/{kind}", {"target": target})

    def arrived() -> int:
        nodes = _nodes(client)
        if failed := next((node for node in nodes if node["last_error"]), None):
            raise DemoFailed(f"Node {failed['name']} failed: {failed['last_error']}")
        return sum(node[f"{kind}_state"] == state for node in nodes)

    narrator.wait(label, len(rack.machines), arrived)


def _nodes(client: Client) -> list[Any]:
    return list(client.each("baremetal", "/v1/nodes/detail", "nodes"))


def _hosts(client: Client) -> list[Any]:
    return sorted(client.each("placement", "/hosts", "hosts"), key=lambda host: str(host["name"]))
