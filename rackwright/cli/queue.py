"""rackwright queue"""

from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.grammar import Noun
from rackwright.cli.parameters import as_csv, as_json

if TYPE_CHECKING:
    from rackwright.client import Client


@click.group(cls=Noun)
def queue() -> None:
    """See the requests that wait for room."""


@queue.command("list")
@as_csv
@as_json
@with_client
def list_queue(client: "Client", as_json: bool) -> None:
    """Show the requests that wait for room, in their turn."""
    found = client.call("compute", "GET", "/queue")["queue"]
    if as_json:
        output.print_json(found)
        return
    rows = (
        (
            *(each[key] for key in ("place", "name", "flavor", "count", "priority", "hosts_kept")),
            output.utc(each["until"]),
            each["reason"],
        )
        for each in found
    )
    headings = "Place", "Server", "Flavor", "Count", "Priority", "Hosts kept", "Waits until", "Why"
    output.print_table(headings, rows, empty="Nothing waits.")
