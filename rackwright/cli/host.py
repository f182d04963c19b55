"""rackwright host"""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import completion, output
from rackwright.cli.contexts import with_client
from rackwright.cli.node_list import show
from rackwright.cli.parameters import Command, Duration, as_csv, as_json, with_outcome

if TYPE_CHECKING:
    from rackwright.client import Client

_OWN_COLUMNS = ("VCPU", "MEMORY_MB", "DISK_GB")


@click.group(commands=[copy.copy(show)])
def host() -> None:
    """Admit, list, show, enable, disable, drain and retire hosts."""


@host.command()
@click.option(
    "--uses",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="How many hosts may join with it.",
)
@click.option(
    "--expires",
    default="1h",
    type=Duration(),
    show_default=True,
    help="How long it is valid.",
)
@click.option("--enable", is_flag=True, help="Hosts that join with it take workloads at once.")
@click.option(
    "--rejoin",
    metavar="HOST",
    shell_complete=completion.HOSTS,
    help="Let a reinstalled or revoked host take its place again.",
)
@click.option("--aggregate", "aggregates", multiple=True, help="Put each host in this aggregate; repeatable.")
@click.option("--line", is_flag=True, help="Print only the line that installs the agent and joins.")
@as_json
@with_client
def token(
    client: "Client",
    uses: int,
    expires: int,
    enable: bool,
    rejoin: str | None,
    aggregates: tuple[str, ...],
    line: bool,
    as_json: bool,
) -> None:
    """Make a join token. Only the token goes to standard output."""
    terms = {
        "uses": uses,
        "expires_in": expires,
        "enable": enable,
        "rejoin": rejoin,
        "aggregates": aggregates,
    }
    made = client.call("identity", "POST", "/hosts/tokens", terms)
    if as_json:
        output.print_json(made)
        return
    if line and not made["command"]:
        raise click.ClickException(
            "The server has no agent to hand out. Run 'rackwright agent bundle' first."
        )
    click.echo(made["command" if line else "token"])
    if line:
        return
    where = rejoin or (f"up to {uses} hosts" if uses > 1 else "one host")
    click.echo(f"Before {made['expires_at']}, run this on {where}:", err=True)
    if made["command"]:
        click.echo(f"  {made['command']}\nIt needs root. Where Rackwright is already installed:", err=True)
    click.echo(f"  rackwright agent --join TOKEN --url {made['url']}", err=True)


@host.command(name="list")
@as_csv
@as_json
@with_client
def list_hosts(client: "Client", as_json: bool) -> None:
    """Show hosts, with each resource as free/total."""
    hosts = sorted(client.each("placement", "/hosts", "hosts"), key=lambda host: str(host["name"]))
    if as_json:
        output.print_json(hosts)
    elif output.is_csv():
        _print_as_numbers(hosts)
    else:
        print_hosts(hosts)


@host.command()
@click.argument("names", metavar="HOST...", nargs=-1, required=True, shell_complete=completion.HOSTS)
@with_client
@with_outcome
def enable(client: "Client", names: tuple[str, ...]) -> object:
    """Let hosts take workloads."""
    return _change(client, names, {"enabled": True})


@host.command()
@click.argument("names", metavar="HOST...", nargs=-1, required=True, shell_complete=completion.HOSTS)
@click.option("--reason", help="Why, for whoever looks next.")
@with_client
@with_outcome
def disable(client: "Client", names: tuple[str, ...], reason: str | None) -> object:
    """Give hosts no new workloads. Those that they have stay."""
    return _change(client, names, {"enabled": False, "disabled_reason": reason})


def _drain_options(command: Command) -> Command:
    deadline = click.option(
        "--deadline",
        type=Duration(),
        default="1h",
        show_default=True,
        help="How long to wait for it to be empty.",
    )
    cold = click.option(
        "--cold", is_flag=True, help="Restart guests elsewhere if they cannot be migrated live."
    )
    parallel = click.option(
        "--parallel",
        type=click.IntRange(min=1),
        default=2,
        show_default=True,
        help="How many to move at once.",
    )
    return deadline(cold(parallel(command)))


@host.command()
@click.argument("name", metavar="HOST", shell_complete=completion.HOSTS)
@_drain_options
@click.option("--reason", default="for a drain", show_default=True, help="Why, for whoever looks next.")
@with_client
@with_outcome
def drain(client: "Client", name: str, deadline: int, cold: bool, parallel: int, reason: str) -> object:
    """Disable a host, move what can move, and wait for the rest.

    Running leases are waited for. Nothing is deleted: if the host is not empty in time, the exit status is 1.
    """
    from rackwright.procedures.draining import Drain, Terms

    if not Drain(client, name, Terms(deadline, cold, parallel, reason), output.say).run():
        return {"host": name, "done": False}
    output.say(f"To use it again: rackwright host enable {name}")
    return {"host": name, "done": True}


@host.command()
@click.argument("name", metavar="HOST", shell_complete=completion.HOSTS)
@click.option(
    "--dead",
    is_flag=True,
    help="You have made sure that it is off for good. Its servers are rebuilt elsewhere.",
)
@_drain_options
@with_client
@with_outcome
def retire(client: "Client", name: str, dead: bool, deadline: int, cold: bool, parallel: int) -> object:
    """Drain a host, revoke it and remove it. Its events, job results, usage and node stay.

    No server is deleted: if one cannot leave in time, the host stays, disabled, and the exit status is 1.
    """
    from rackwright.procedures import retirement
    from rackwright.procedures.draining import Terms

    terms = Terms(deadline, cold, parallel, "It is being retired.")
    return {"host": name, "done": retirement.retire(client, name, terms, is_dead=dead, say=output.say)}


@host.command()
@click.argument("name", metavar="HOST", shell_complete=completion.HOSTS)
@with_client
@with_outcome
def revoke(client: "Client", name: str) -> object:
    """Disable a host and cancel its credential."""
    from rackwright.client import segment

    client.call("identity", "DELETE", f"/hosts/{segment(name)}/credential")
    click.echo(f"Revoked {name}. To admit it again: rackwright host token --rejoin {name}")
    return {"revoked": name}


def print_hosts(hosts: list[Any], indent: int = 0) -> None:
    rows = (
        (
            host["name"],
            host["availability_zone"],
            "up" if host["up"] else "down",
            *(_free(host["resources"].get(name)) for name in _OWN_COLUMNS),
            ", ".join(
                f"{_free(each)} {name}"
                for name, each in host["resources"].items()
                if name not in _OWN_COLUMNS
            )
            or None,
            "yes" if host["enabled"] else f"no: {host['disabled_reason'] or 'no reason was given'}",
        )
        for host in hosts
    )
    headings = ("Host", "Zone", "State", "CPUs", "Memory MiB", "Disk GiB", "Devices", "Enabled")
    output.print_table(
        headings, rows, empty="No host has joined. Start with 'rackwright host token'.", indent=indent
    )


def _print_as_numbers(hosts: list[Any]) -> None:
    classes = dict.fromkeys(name for host in hosts for name in host["resources"])
    amounts = [(name, kind) for name in classes for kind in ("free", "capacity")]
    keys = "name", "availability_zone", "up", "enabled", "disabled_reason"
    rows = (
        (
            *(host[key] for key in keys),
            *(host["resources"].get(name, {}).get(kind, 0) for name, kind in amounts),
        )
        for host in hosts
    )
    output.print_table(("Host", "Zone", "Up", "Enabled", "Reason", *map(" ".join, amounts)), rows)


def _free(resource: Mapping[str, int] | None) -> str | None:
    return f"{resource['free']}/{resource['capacity']}" if resource else None


def _change(client: "Client", names: tuple[str, ...], change: Mapping[str, object]) -> list[Any]:
    from rackwright.client import segment

    for name in names:  # A misspelt name is found before any host is changed.
        client.call("placement", "GET", f"/hosts/{segment(name)}")
    hosts = []
    for name in names:
        changed = client.call("placement", "PATCH", f"/hosts/{segment(name)}", change)
        click.echo(f"{'Enabled' if changed['enabled'] else 'Disabled'} {changed['name']}.")
        hosts.append(changed)
    return hosts
