"""rackwright node list, and show"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import completion, output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import as_csv, as_json

if TYPE_CHECKING:
    from rackwright.client import Client

_CONDITIONS = ("trouble", "off duty", "working", "full", "ready", "spare")
_HEADINGS = "Node", "Condition", "State", "Power", "Host", "Zone", "Rack", "GPUs free", "Why"


class _Condition(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(value.replace("-", " "), param, ctx)


@click.command("list")
@click.option("--condition", type=_Condition(_CONDITIONS), help="Only those in this condition.")
@as_csv
@as_json
@with_client
def list_nodes(client: "Client", condition: str | None, as_json: bool) -> None:
    """Show every machine, host or not, and what is wrong with it."""
    machines = client.call("identity", "GET", "/machines")["machines"]
    found = [each for each in machines if condition in (None, each["condition"])]
    if as_json:
        output.print_json(found)
        return
    empty = (
        "None is in that condition." if machines else "There are none. Start with 'rackwright node import'."
    )
    output.print_table(_HEADINGS, map(_cells, found), empty=empty)


@click.command()
@click.argument("name", shell_complete=completion.NODES)
@as_json
@with_client
def show(client: "Client", name: str, as_json: bool) -> None:
    """Show one machine, with its servers and devices, by its node's or its host's name or id."""
    from rackwright.client import segment

    found = client.call("identity", "GET", f"/machines/{segment(name)}")["machine"]
    if as_json:
        output.print_json(found)
        return
    for label, text in (("Id", found["uuid"]), *zip(_HEADINGS, _cells(found), strict=True)):
        if text:
            output.say(f"{label + ':':11}{text}")
    if host := found["host"]:
        from rackwright.cli import accelerators, server

        servers = server.visible(client, "/servers", host)
        output.say(f"{'Servers:':11}{', '.join(each['name'] for each in servers) or 'none'}")
        click.echo()
        devices = list(client.each("accelerator", "/v2/devices/detail", "devices", hostname=host))
        accelerators.print_devices(devices, servers, "It has reported no device.")


def _cells(machine: Mapping[str, Any]) -> list[str | None]:
    keys = "name", "condition", "provision_state", "power_state", "host", "zone", "rack"
    gpus = ", ".join(f"{each['free']} of {each['total']}" for each in machine["gpus"])
    why = " ".join(filter(None, (*(each["message"] for each in machine["troubles"]), machine["note"])))
    return [*(machine[key] for key in keys), gpus or None, why or None]
