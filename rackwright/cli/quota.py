"""rackwright quota, usage and audit"""

import sys
from collections import defaultdict
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import as_csv, as_json, with_client
from rackwright.cli.grammar import Noun

if TYPE_CHECKING:
    from rackwright.client import Client

_QUOTAS = {"instances": "Servers", "cores": "CPUs", "ram": "Memory MiB", "gpus": "GPUs"}
_KEYS = "project", "user", "model"
_HOURS = {"gpu_hours": "GPU-hours", "cpu_hours": "CPU-hours", "memory_gib_hours": "GiB-hours"}
_MOST = click.IntRange(min=-1)


@click.group(cls=Noun)
def quota() -> None:
    """Show or set what a project may hold."""


@quota.command("set")
@click.argument("project")
@click.option("--instances", type=_MOST, metavar="N", help="Set the most servers. -1 is any number.")
@click.option("--cores", type=_MOST, metavar="N", help="Set the most CPUs.")
@click.option("--ram", type=_MOST, metavar="MIB", help="Set the most memory.")
@click.option("--gpus", type=_MOST, metavar="N", help="Set the most GPUs and vGPUs.")
@click.option("--force", is_flag=True, help="Even below what is in use. Servers that exist stay.")
@click.option("--reset", is_flag=True, help="First go back to the defaults.")
@as_json
@with_client
def set_quota(
    client: "Client", project: str, force: bool, reset: bool, as_json: bool, **limits: int | None
) -> None:
    """Set what a project may hold, and show it."""
    from rackwright.client import segment

    path = f"/os-quota-sets/{segment(project)}"
    if changes := {name: most for name, most in limits.items() if reset or most is not None}:
        client.call("compute", "PUT", path, {"quota_set": changes | {"force": force}})
    _show_quota(client, project, as_json)


@quota.command("show")
@click.argument("project")
@as_json
@with_client
def show_quota(client: "Client", project: str, as_json: bool) -> None:
    """Show what a project holds, and may hold."""
    _show_quota(client, project, as_json)


def _show_quota(client: "Client", project: str, as_json: bool) -> None:
    from rackwright.client import segment

    found = client.call("compute", "GET", f"/os-quota-sets/{segment(project)}/detail")["quota_set"]
    if as_json:
        output.print_json({name: {key: found[name][key] for key in ("in_use", "limit")} for name in _QUOTAS})
        return
    rows = (
        (said, found[name]["in_use"], "any" if found[name]["limit"] < 0 else found[name]["limit"])
        for name, said in _QUOTAS.items()
    )
    output.print_table(("What", "In use", "Limit"), rows)


@click.group(cls=Noun)
def usage() -> None:
    """See what projects have used."""


@usage.command("show")
@click.option(
    "--start", metavar="TIME", help="Such as 2026-03-01 or 2026-03-01T09:00+01:00. UTC unless it says."
)
@click.option("--end", metavar="TIME", help="The first moment that is not counted.  [default: now]")
@click.option("--project", help="Only this one.  [default: all that you may see]")
@click.option(
    "--by",
    "keys",
    type=click.Choice(_KEYS),
    multiple=True,
    help="Repeat it for several.  [default: all three]",
)
@as_csv
@as_json
@with_client
def show_usage(client: "Client", keys: tuple[str, ...], as_json: bool, **query: str | None) -> None:
    """Show GPU-, CPU- and memory-hours, those of deleted servers included."""
    keys = tuple(dict.fromkeys(keys)) or _KEYS
    sums = defaultdict[tuple[str, ...], dict[str, float]](lambda: dict.fromkeys(_HOURS, 0.0))
    for use in client.call("compute", "GET", "/usage", None, **query)["usage"]:
        for name in _HOURS:
            sums[tuple(use[key] or "" for key in keys)][name] += use[name]
    rows = [
        {key: value or None for key, value in zip(keys, group, strict=True)} | hours
        for group, hours in sorted(sums.items())
    ]
    if as_json:
        output.print_json(rows)
        return
    cells = [[*(row[key] for key in keys), *(f"{row[name]:.2f}" for name in _HOURS)] for row in rows]
    if len(rows) > 1 and not output.is_csv():
        cells.append(
            [
                "Total",
                *[""] * (len(keys) - 1),
                *(f"{sum(each[name] for each in sums.values()):.2f}" for name in _HOURS),
            ]
        )
    output.print_table(
        [*map(str.capitalize, keys), *_HOURS.values()], cells, empty="Nothing ran in that period."
    )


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
