"""rackwright quota"""

from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.grammar import Noun
from rackwright.cli.parameters import as_json

if TYPE_CHECKING:
    from rackwright.client import Client

_QUOTAS = {"instances": "Servers", "cores": "CPUs", "ram": "Memory MiB", "gpus": "GPUs"}
_MOST = click.IntRange(min=-1)


@click.group(cls=Noun)
def quota() -> None:
    """Show or set what a project may hold."""


@quota.command("set")
@click.argument("project", required=False)
@click.option("--instances", type=_MOST, metavar="N", help="Set the most servers. -1 is any number.")
@click.option("--cores", type=_MOST, metavar="N", help="Set the most CPUs.")
@click.option("--ram", type=_MOST, metavar="MIB", help="Set the most memory.")
@click.option("--gpus", type=_MOST, metavar="N", help="Set the most GPUs and vGPUs.")
@click.option("--force", is_flag=True, help="Even below what is in use. Servers that exist stay.")
@click.option("--reset", is_flag=True, help="First go back to the defaults.")
@as_json
@with_client
def set_quota(
    client: "Client", project: str | None, force: bool, reset: bool, as_json: bool, **limits: int | None
) -> None:
    """Set what a project may hold, and show it."""
    from rackwright.client import segment

    if changes := {name: most for name, most in limits.items() if reset or most is not None}:
        if not project:
            raise click.UsageError("Name the project, as in 'rackwright quota set lab --gpus 16'.")
        client.call(
            "compute", "PUT", f"/os-quota-sets/{segment(project)}", {"quota_set": changes | {"force": force}}
        )
    _show_quota(client, project, as_json)


@quota.command("show")
@click.argument("project", required=False)
@as_json
@with_client
def show_quota(client: "Client", project: str | None, as_json: bool) -> None:
    """Show what a project holds, and may hold. By default it is your own."""
    _show_quota(client, project, as_json)


def _show_quota(client: "Client", project: str | None, as_json: bool) -> None:
    from rackwright.client import segment

    if not (project := project or client.sign_in().project_id):
        raise click.UsageError("You are signed in to no project, so name one.")
    found = client.call("compute", "GET", f"/os-quota-sets/{segment(project)}/detail")["quota_set"]
    if as_json:
        output.print_json({name: {key: found[name][key] for key in ("in_use", "limit")} for name in _QUOTAS})
        return
    rows = (
        (said, found[name]["in_use"], "any" if found[name]["limit"] < 0 else found[name]["limit"])
        for name, said in _QUOTAS.items()
    )
    output.print_table(("What", "In use", "Limit"), rows)
