"""The demo's end: workloads are placed, or refused with the reason."""

import json
from collections.abc import Iterable
from typing import Any

from rackwright.client import Client
from rackwright.demo.narrator import DemoFailed, Narrator
from rackwright.simulator.rack import Rack

_H100 = {"trait:CUSTOM_NVIDIA_2330": "required"}
# Each flavor's CPUs, GiB of memory, and device group.
_FLAVORS: dict[str, tuple[int, int, dict[str, str]]] = {
    "gpu.1": (4, 16, {"resources:PGPU": "1"}),
    "h100.4": (16, 256, {"resources:PGPU": "4", **_H100}),
    "h100.16": (32, 512, {"resources:PGPU": "16", **_H100}),
    "cpu.8": (8, 32, {}),
}
_TOO_BIG = "too-big"


def place(narrator: Narrator, client: Client, rack: Rack, zones: Iterable[str]) -> None:
    narrator.chapter("Place workloads (real scheduler, claims, bindings and leases)")
    for name, shape in _FLAVORS.items():
        _create_flavor(client, name, *shape)
    wanted: list[tuple[str, str, str | None]] = [(f"train-{zone}", "h100.4", zone) for zone in zones]
    wanted += [("serve-model", "gpu.1", None), ("preprocess", "cpu.8", None), (_TOO_BIG, "h100.16", "east")]
    for name, flavor, zone in wanted:
        server = {"name": name, "flavorRef": flavor, "imageRef": "lease", "availability_zone": zone}
        client.call("compute", "POST", "/servers", {"server": server})
    narrator.wait(
        "Servers decided", len(wanted), lambda: sum(s["status"] != "BUILD" for s in _servers(client))
    )
    for server in reversed(_servers(client)):
        if server["status"] != ("ERROR" if server["name"] == _TOO_BIG else "ACTIVE"):
            raise DemoFailed(f"The server {server['name']} is {server['status']}: {server.get('fault')}")
        if server["status"] == "ACTIVE":
            _show_placed(narrator, client, rack, server)
        else:
            narrator.say(
                f"{server['name']} ({server['flavor']['original_name']}) is refused, as it should be"
            )
            narrator.say(f"why: {server['fault']['message']}", depth=2)
            client.call("compute", "DELETE", f"/servers/{server['id']}")


def _create_flavor(client: Client, name: str, cpus: int, memory_gb: int, group: dict[str, str]) -> None:
    client.call(
        "compute",
        "POST",
        "/flavors",
        {"flavor": {"id": name, "name": name, "vcpus": cpus, "ram": memory_gb * 1024, "disk": 100}},
    )
    if group:
        profile = name.replace(".", "-x")
        client.call("accelerator", "POST", "/v2/device_profiles", [{"name": profile, "groups": [group]}])
        client.call(
            "compute",
            "POST",
            f"/flavors/{name}/os-extra_specs",
            {"extra_specs": {"accel:device_profile": profile}},
        )


def _show_placed(narrator: Narrator, client: Client, rack: Rack, server: dict[str, Any]) -> None:
    host, zone = server["OS-EXT-SRV-ATTR:host"], server["OS-EXT-AZ:availability_zone"]
    narrator.say(f"{server['name']} ({server['flavor']['original_name']}) is ACTIVE on {host} in zone {zone}")
    history = client.each("identity", "/events", "events", subject=server["id"])
    narrator.say(
        "why: " + next(event["message"] for event in history if event["action"] == "spawning"), depth=2
    )
    machine = next(machine for machine in rack.machines if machine.name == host)
    lease = json.loads((machine.state_dir / "leases" / f"{server['id']}.json").read_text())
    devices = "".join(f", GPU {device['address']}" for device in lease["devices"])
    narrator.say(f"lease on the host: {lease['vcpus']} CPUs, {lease['memory_mb']} MiB{devices}", depth=2)


def _servers(client: Client) -> list[Any]:
    return list(client.call("compute", "GET", "/servers/detail")["servers"])
