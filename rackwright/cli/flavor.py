"""rackwright flavor"""

from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.grammar import Pointer
from rackwright.cli.parameters import as_json

if TYPE_CHECKING:
    from rackwright.client import Client


@click.group(
    commands=[Pointer(verb, f"openstack flavor {verb}") for verb in ("create", "delete", "list", "show")]
)
def flavor() -> None:
    """Make flavors from the hardware. For the rest, use 'openstack flavor'."""


@flavor.command()
@click.option("--create", is_flag=True, help="Create those that do not exist, each with its device profile.")
@as_json
@with_client
def suggest(client: "Client", create: bool, as_json: bool) -> None:
    """Show flavors that share out each host's CPUs and memory evenly among its devices."""
    found = client.call("compute", "POST" if create else "GET", "/flavor-suggestions")["suggestions"]
    if as_json:
        output.print_json(found)
        return
    rows = (
        (
            *(each[key] for key in ("name", "vcpus", "ram", "disk", "hosts")),
            "exists" if each["exists"] else "created" if create else "new",
            each["description"],
        )
        for each in found
    )
    headings = "Flavor", "CPUs", "Memory MiB", "Disk GiB", "Hosts", "State", "What"
    output.print_table(headings, rows, empty="No host has reported its hardware.")
    if not create and not all(each["exists"] for each in found):
        click.echo("To create the new ones, add --create.", err=True)
