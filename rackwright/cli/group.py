"""rackwright group"""

from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import as_csv, as_json, with_outcome

if TYPE_CHECKING:
    from rackwright.client import Client

_POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")


@click.group()
def group() -> None:
    """Keep workloads together or apart. They join a group with --hint group=NAME."""


@group.command()
@click.argument("name")
@click.option("--policy", type=click.Choice(_POLICIES), required=True)
@click.option("--max-per-host", type=click.IntRange(min=1), help="For anti-affinity.  [default: 1]")
@with_client
@with_outcome
def create(client: "Client", name: str, policy: str, max_per_host: int | None) -> object:
    """Make a group in your project, and print its uuid."""
    body = {"name": name, "policy": policy, "max_server_per_host": max_per_host}
    made = client.call("placement", "POST", "/groups", body)
    click.echo(made["uuid"])
    return made


@group.command(name="list")
@as_csv
@as_json
@with_client
def list_groups(client: "Client", as_json: bool) -> None:
    """Show your project's groups."""
    groups = list(client.each("placement", "/groups", "groups"))
    if as_json:
        output.print_json(groups)
        return
    rows = (
        (g["name"], g["policy"], len(g["members"]), len(set(g["members"].values())), g["uuid"])
        for g in groups
    )
    output.print_table(("Group", "Policy", "Members", "Hosts", "Uuid"), rows, empty="There are no groups.")


@group.command()
@click.argument("name")
@with_client
@with_outcome
def delete(client: "Client", name: str) -> object:
    """Delete a group. Its members keep what they hold."""
    from rackwright.client import segment

    client.call("placement", "DELETE", f"/groups/{segment(name)}")
    return {"deleted": name}
