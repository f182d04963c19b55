"""rackwright audit"""

import sys
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import as_json

if TYPE_CHECKING:
    from rackwright.client import Client


@click.command()
@as_json
@with_client
def audit(client: "Client", as_json: bool) -> None:
    """Check that servers, allocations, bindings and quotas agree. If not, the exit status is 1."""
    found = client.call("compute", "GET", "/audit")
    if as_json:
        output.print_json(found)
    else:
        for each in found["problems"]:
            output.say(f"{each['subject']}: {each['message']}")
        for each in found["unreleased"]:
            output.say(f"Note: {each['host_name']} has yet to let go of the server {each['server_uuid']}.")
        checked = ", ".join(f"{name}: {count}" for name, count in found["checked"].items())
        output.say(f"Problems: {len(found['problems']) or 'none'}. Checked {checked}.")
    sys.exit(bool(found["problems"]))
