"""rackwright accelerators"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import completion, output, server
from rackwright.cli.accelerators_scan import scan, topology
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import as_csv, as_json, with_outcome

if TYPE_CHECKING:
    from rackwright.client import Client


@click.group(commands=[scan, topology])
def accelerators() -> None:
    """This machine's devices (scan, topology), and the fleet's (list, clear, forget)."""


@accelerators.command("list")
@click.option("--host", shell_complete=completion.HOSTS, help="Only this host's.")
@click.option("--problems", is_flag=True, help="Only those that are degraded, or idle and not offered.")
@as_csv
@as_json
@with_client
def list_devices(client: "Client", host: str | None, problems: bool, as_json: bool) -> None:
    """List the fleet's devices: who holds each, or why it is not offered."""
    found = list(client.each("accelerator", "/v2/devices/detail", "devices", hostname=host))
    if host and not found:
        from rackwright.client import segment

        client.call("placement", "GET", f"/hosts/{segment(host)}")  # It says if there is no such host.
    found.sort(key=_place)
    if problems:
        found = [device for device in found if any(_problem(device, unit) for unit in device["units"])]
    if as_json:
        output.print_json(found)
        return
    empty = "No device has a problem." if problems else "No host has reported a device."
    is_any_held = any(unit["holder"] for device in found for unit in device["units"])
    print_devices(found, server.visible(client, "/servers", host) if is_any_held else [], empty)


def print_devices(devices: list[Any], servers: list[Any], empty: str) -> None:
    names = {each["id"]: each["name"] for each in servers}

    def state(device: Any, unit: Any) -> str:
        held = unit["holder"] and f"held by {names.get(unit['holder'], unit['holder'])}"
        return "; ".join(filter(None, (held, _problem(device, unit)))) or "not held"

    rows = (
        (
            device["hostname"],
            " ".join(filter(None, (device["address"], unit["part"]))),
            unit["resource_class"],
            device["facts"].get("model") or f"{device['vendor_id']}:{device['product_id']}",
            state(device, unit),
        )
        for device in sorted(devices, key=_place)
        for unit in device["units"]
    )
    output.print_table(("Host", "Address", "Class", "Model", "State"), rows, empty=empty)


def _place(device: Any) -> tuple[str, int, str]:
    return device["hostname"], len(device["address"]), device["address"]


_which_device = click.argument("device", metavar="UUID | HOST ADDRESS", nargs=-1, required=True)


@accelerators.command()
@_which_device
@with_client
@with_outcome
def clear(client: "Client", device: Sequence[str]) -> object:
    """End a device's quarantine. Its faults so far no longer count."""
    uuid = _uuid_of(client, device, "quarantine")
    client.call("accelerator", "POST", f"/v2/devices/{uuid}/clear")
    click.echo("It is no longer quarantined.")
    return {"cleared": uuid}


@accelerators.command()
@_which_device
@with_client
@with_outcome
def forget(client: "Client", device: Sequence[str]) -> object:
    """Remove a missing device that nobody holds."""
    uuid = _uuid_of(client, device, "missing")
    client.call("accelerator", "DELETE", f"/v2/devices/{uuid}")
    click.echo("It is forgotten.")
    return {"forgotten": uuid}


def _uuid_of(client: "Client", words: Sequence[str], preferred: str) -> str:
    """A missing card and the one that replaced it have one address."""
    from accel_agent.pci.functions import spelled
    from rackwright.client import segment

    if len(words) == 1:
        return segment(words[0])
    if len(words) > 2 or not (address := spelled(words[1])):
        raise click.UsageError("Name a device by its uuid, or by its host and its PCI address.")
    on_host = client.each("accelerator", "/v2/devices/detail", "devices", hostname=words[0])
    if not (found := [each for each in on_host if each["address"] == address]):
        raise click.ClickException(f"{words[0]} has reported no device at {address}.")
    return str(max(found, key=lambda each: each["status"].startswith(preferred))["uuid"])


def _problem(device: Any, unit: Any) -> str | None:
    degraded = device["facts"]["degraded"] and f"degraded: {device['facts']['degraded']}"
    # Its holder's own use withholds a device too.
    is_amiss = unit["unavailable"] and (not unit["holder"] or device["status"] != "enabled")
    unavailable = f"not offered, because {unit['unavailable']}" if is_amiss else None
    is_stray = "CUSTOM_GUEST_ONLY" in unit["traits"] and "CUSTOM_PASSTHROUGH" not in unit["traits"]
    driver = None if unit["part"] else device["facts"]["kernel_driver"]
    stray = (
        f"only for guests, because it is on {driver or 'no driver'}"
        if is_stray and not unit["holder"]
        else None
    )
    return "; ".join(filter(None, (unavailable, unit["holder"] and unit["error"], stray, degraded))) or None
