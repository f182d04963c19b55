"""rackwright state"""

import json
import sys
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import completion, output, state_trees
from rackwright.cli.contexts import with_client
from rackwright.cli.job_options import Start, starts_a_job
from rackwright.cli.parameters import as_csv, as_json, with_outcome

if TYPE_CHECKING:
    from rackwright.client import Client


@click.group(commands=[state_trees.lint, state_trees.graph])
def state() -> None:
    """Configure hosts from the SLS tree."""


@state.command()
@starts_a_job
@click.argument("words", metavar="[SLS] [KEY=VALUE]...", nargs=-1)
@click.option("--test", is_flag=True, help="Show what would change, and change nothing.")
def apply(start: Start, words: tuple[str, ...], test: bool) -> None:
    """Apply top.sls, or the comma-separated SLS, on the hosts that TARGET means.

    By default TARGET is a glob for their names. Exits with 1 unless every host succeeded.

    \b
    rackwright state apply '*' --test
    rackwright state apply 'gpu-*' nvidia saltenv=qa
    rackwright state apply '*' --canary 1 --batch 10% --by-zone --reboot
    """
    lists = [word for word in words if "=" not in word]
    if len(lists) > 1:
        raise click.UsageError(
            "Join the SLS with commas, and quote TARGET so that the shell leaves it alone."
        )
    names = [name.strip() for name in "".join(lists).split(",") if name.strip()]
    if lists and not names:
        raise click.BadParameter("it is empty. For top.sls, leave it out.", param_hint="SLS")
    start({"sls": names, "arguments": [word for word in words if "=" in word], "test": test})


@state.command()
@as_csv
@as_json
@with_client
def hosts(client: "Client", as_json: bool) -> None:
    """Show each host's last highstate, its drift, and what it waits for."""
    standings = _standings(client)
    if as_json:
        output.print_json(standings)
        return
    rows = (
        (
            each["name"],
            "up" if each["up"] else "down",
            each["highstate_status"] or "never",
            each["highstate_at"] and output.moment(each["highstate_at"]),
            each["highstate_job"] and each["highstate_job"][:8],
            "unknown" if each["drift_error"] else None if each["drift"] is None else len(each["drift"]),
            "; ".join(_needs(each)) or None,
        )
        for each in standings
    )
    headings = ("Host", "State", "Highstate", "At (UTC)", "Job", "Drift", "Needs")
    output.print_table(headings, rows, empty="No host has joined. Start with 'rackwright host token'.")


@state.command()
@as_csv
@as_json
@with_client
def drift(client: "Client", as_json: bool) -> None:
    """Show what the last test of each host's highstate would change. Exits with 1 if there is anything.

    Tests run on a schedule. To have one now: rackwright state apply '*' --test
    """
    standings = _standings(client)
    drifted = [each for each in standings if each["drift"] or each["drift_error"]]
    rows = defaultdict[tuple[str, ...], list[str]](list)
    for host in drifted:
        found = [
            (each["sls"], each["id"], each["function"] + " (fails)" * each["fails"]) for each in host["drift"]
        ]
        for row in found or [("-", "-", "the test did not run")]:
            rows[*row, host["drift_job"][:8]].append(host["name"])
    if as_json:
        output.print_json(drifted)
    else:
        tested = sum(each["drift"] is not None for each in standings)
        verdict = "No drift" if tested else "Nothing is known"
        output.print_table(
            ("SLS", "ID", "Function", "Job", "Hosts"),
            ((*row, ", ".join(names)) for row, names in sorted(rows.items())),
            empty=f"{verdict}: {tested} of {len(standings)} host(s) were tested since their highstate.",
        )
    sys.exit(int(bool(drifted)))


@state.command()
@click.argument("name", metavar="HOST", shell_complete=completion.HOSTS)
@as_json
@with_client
def grains(client: "Client", name: str, as_json: bool) -> None:
    """Show a host's grains as targets and its pillar see them, and the changes that await approval."""
    from state_engine.report import format_value

    found = client.call("state", "GET", _grains_of(name))
    if as_json:
        output.print_json(found)
        return
    click.echo(format_value(found["grains"]))
    if found["changes"]:
        click.echo()
        _print_changes([found])
        click.echo(f"To let targets and its pillar see these: rackwright state approve {found['name']}")


@state.command()
@click.argument("names", metavar="[HOST]...", nargs=-1, shell_complete=completion.HOSTS)
@click.option("--all", "everyone", is_flag=True, help="Every host whose grains have changed.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@with_client
@with_outcome
def approve(client: "Client", names: tuple[str, ...], everyone: bool, yes: bool) -> object:
    """Approve hosts' changed grains. That can give them other pillar, and bring them into other targets."""
    if bool(names) == everyone:
        raise click.UsageError("Name the hosts, or give --all.")
    chosen = names or [each["name"] for each in _standings(client) if each["unapproved"]]
    changed = [each for name in chosen if (each := client.call("state", "GET", _grains_of(name)))["changes"]]
    if not changed:
        click.echo("No change awaits approval.")
        return {"approved": []}
    _print_changes(changed)
    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError("There is no terminal to ask on. To approve these, give --yes.")
        click.confirm("Approve these?", abort=True)
    for each in changed:
        client.call("state", "POST", f"{_grains_of(each['name'])}/approval", {"digest": each["digest"]})
    click.echo(f"Approved the grains of {len(changed)} host(s).")
    return {"approved": [each["name"] for each in changed]}


def _standings(client: "Client") -> list[Any]:
    return sorted(client.each("state", "/v1/hosts", "hosts"), key=lambda host: str(host["name"]))


def _grains_of(name: str) -> str:
    from rackwright.client import segment

    return f"/v1/hosts/{segment(name)}/grains"


def _needs(host: Mapping[str, Any]) -> list[str]:
    needs = [f"a look, as it is disabled: {(host['disabled_reason'] or 'no reason').rstrip('.')}"] * (
        not host["enabled"]
    )
    needs += ["a highstate that succeeds, to get work"] * (host["gated"] and not host["converged"])
    return needs + [f"approval of {', '.join(host['unapproved'])}"] * bool(host["unapproved"])


def _print_changes(hosts: list[Any]) -> None:
    rows = (
        (
            host["name"],
            each["grain"],
            *(json.dumps(each[key], ensure_ascii=False) for key in ("approved", "current")),
        )
        for host in hosts
        for each in host["changes"]
    )
    output.print_table(("Host", "Grain", "Approved", "Now"), rows)
