"""rackwright status"""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import as_json

if TYPE_CHECKING:
    from rackwright.client import Client

_SHOWN = 20
_SIZES = {"VCPU": 1, "MEMORY_MB": 1024, "DISK_GB": 1}


@click.command()
@click.option("--check", is_flag=True, help="Exit with 1 if anything needs attention.")
@as_json
@with_client
def status(client: "Client", check: bool, as_json: bool) -> None:
    """Show what there is, what is free, and what needs attention."""
    found = client.call("identity", "GET", "/status")["status"]
    if as_json:
        output.print_json(found)
    elif not found["machines"]:
        click.echo(
            "There are no machines yet. Start with 'rackwright node import' or 'rackwright host token'."
        )
    else:
        click.echo(f"Machines: {_tally(found['machines'])}\nServers: {_tally(found['servers'])}\n")
        zones = (
            (
                zone["name"],
                zone["hosts"],
                *(_share(zone["resources"][name], unit) for name, unit in _SIZES.items()),
            )
            for zone in found["zones"]
        )
        headings = "Zone", "Hosts", "CPUs free", "Memory GiB free", "Disk GiB free"
        output.print_table(headings, zones, empty="No machine is a host yet.")
        if found["gpus"]:
            click.echo()
            output.print_table(
                ("GPU", "Zone", "Free", "Held", "Out of use", "Trait"), map(_pool, found["gpus"])
            )
        click.echo()
        concerns = ((each["machine"], each["kind"], each["message"]) for each in found["attention"][:_SHOWN])
        output.print_table(("Needs attention", "What", "Why"), concerns, empty="No machine needs attention.")
        if (more := found["attention_total"] - _SHOWN) > 0:
            click.echo(f"And {more} more.")
    sys.exit(int(check and found["attention_total"] > 0))


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "none"


def _share(share: Mapping[str, int], unit: int) -> str:
    return f"{share['free'] // unit}/{share['total'] // unit}"


def _pool(pool: Mapping[str, Any]) -> tuple[object, ...]:
    kind = pool["model"] + ("" if pool["resource_class"] == "PGPU" else f" ({pool['resource_class']})")
    out_of_use = pool["total"] - pool["free"] - pool["held"]
    return kind, pool["zone"], _share(pool, 1), pool["held"], out_of_use, pool["trait"]
