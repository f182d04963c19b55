"""rackwright node: what the openstack client has no command for."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rackwright.cli import completion, output
from rackwright.cli.contexts import with_client
from rackwright.cli.node_deploy import deploy, follow
from rackwright.cli.node_import import import_nodes
from rackwright.cli.node_list import list_nodes, show
from rackwright.cli.parameters import FILE, as_csv, as_json, with_outcome
from rackwright_common.errors import SetupError

if TYPE_CHECKING:
    from rackwright.client import Client

_INTROSPECTION = "baremetal-introspection"


@click.group(commands=[list_nodes, show, import_nodes, deploy, follow])
def node() -> None:
    """List, import, deploy, compare and repair machines.

    The rest is under 'openstack baremetal'.
    """


@node.command()
@click.argument("name", shell_complete=completion.NODES)
@click.option(
    "--old", type=click.IntRange(min=1), help="The earlier report's number.  [default: the one before]"
)
@click.option("--new", type=click.IntRange(min=1), help="The later report's number.  [default: the last]")
@as_json
@with_client
def diff(client: "Client", name: str, old: int | None, new: int | None, as_json: bool) -> None:
    """Show what changed in a machine between two inspections."""
    from rackwright.client import segment

    found = client.call(_INTROSPECTION, "GET", f"/v1/introspection/{segment(name)}/diff", old=old, new=new)
    if as_json:
        output.print_json(found)
        return
    reports = [
        f"report {each['id']} ({each['source']}, {output.moment(each['received_at'])})"
        for each in (found["old"], found["new"])
    ]
    click.echo(
        f"From {reports[0]} to {reports[1]}. It has: "
        f"{', '.join(str(each['id']) for each in found['reports'])}."
    )
    rows = (
        (
            "lost" if each["after"] is None else "new" if each["before"] is None else "changed",
            f"{each['part']} {each['which']}".strip(),
            each["before"],
            each["after"],
        )
        for each in found["changes"]
    )
    output.print_table(("Change", "Part", "Before", "After"), rows, empty="Nothing changed.")


@node.command()
@as_csv
@as_json
@with_client
def outliers(client: "Client", as_json: bool) -> None:
    """Show the machines that differ from most of those with the same model and resource class."""
    found = client.call(_INTROSPECTION, "GET", "/v1/outliers")
    if as_json:
        output.print_json(found)
        return
    rows = (
        (
            each["node_name"] or each["node_uuid"],
            each["part"],
            each["has"],
            f"{each['usual']} ({each['siblings_with_usual']} of {each['group']})",
        )
        for each in found["outliers"]
    )
    compared = found["compared"]
    empty = (
        f"None of {compared} machines differs."
        if compared
        else "No model has three inspected machines to compare."
    )
    output.print_table(("Node", "Part", "Has", "Its siblings have"), rows, empty=empty)


@node.command()
@click.argument("name", shell_complete=completion.NODES)
@click.option(
    "--with",
    "discovered",
    metavar="NODE",
    help="The node that the new board was discovered as. It is merged in.",
)
@click.option(
    "--mac", "macs", multiple=True, help="A MAC of the new board, for a node with no BMC to know it by."
)
@click.option("--no-inspect", is_flag=True, help="Do not start an inspection now.")
@as_json
@with_client
def replace(
    client: "Client",
    name: str,
    discovered: str | None,
    macs: tuple[str, ...],
    no_inspect: bool,
    as_json: bool,
) -> None:
    """Accept a swapped motherboard, and inspect the machine.

    The node keeps its name, settings and history.
    """
    from rackwright.client import segment

    if discovered and (macs or no_inspect):
        raise click.UsageError("--with takes the other node's report, so it needs no other option.")
    body = {"discovered_node": discovered, "macs": macs, "inspect": not no_inspect}
    replaced = client.call("baremetal", "POST", f"/v1/nodes/{segment(name)}/replacement", body)
    if as_json:
        output.print_json(replaced)
        return
    label = replaced["name"] or replaced["uuid"]
    when = "Its next inspection records the new." if no_inspect else "It is being inspected."
    click.echo(
        f"Node {label} has forgotten its old hardware. {when} Then see 'rackwright node diff {label}'."
    )


@node.command()
@click.argument("name", shell_complete=completion.NODES)
@click.option(
    "--output",
    "-o",
    "path",
    type=FILE,
    required=True,
    help="The tar.gz to write.",
)
@with_client
@with_outcome
def logs(client: "Client", name: str, path: Path) -> object:
    """Save the logs that the node's last ramdisk sent."""
    from rackwright.client import segment
    from rackwright_common.atomic_files import write_atomically

    archive = client.request(_INTROSPECTION, "GET", f"/v1/introspection/{segment(name)}/logs").content
    try:
        write_atomically(path, archive)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from error
    return {"file": str(path), "bytes": len(archive)}


@node.command("try-rules")
@click.argument("name", shell_complete=completion.NODES)
@click.argument("file", required=False, type=FILE)
@click.option("--rule", "rule_uuid", metavar="UUID", help="Only this stored rule.")
@as_json
@with_client
def try_rules(client: "Client", name: str, file: Path | None, rule_uuid: str | None, as_json: bool) -> None:
    """Show what inspection rules would do, given the node's last report. Nothing is changed.

    FILE has one rule or a list, as YAML or JSON, in either dialect. Without it, the rules in force are tried.
    """
    from rackwright_common.text_files import read_yaml

    rules = read_yaml(file) if file else []
    if file and not rules:
        raise SetupError(f"{file} holds no rule.")
    body = {"node": name, "rules": rules if isinstance(rules, list) else [rules], "rule_uuid": rule_uuid}
    tried = client.call(_INTROSPECTION, "POST", "/v1/rules/dry_run", body)
    if as_json:
        output.print_json(tried)
        return
    verdicts = (
        (
            each["description"] or (f"number {number}" if file else each["uuid"]),
            "applies" if each["matched"] else f"does not apply: {each['why_not']}",
        )
        for number, each in enumerate(tried["rules"], 1)
    )
    output.print_table(("Rule", "Outcome"), verdicts, empty="No rule was tried.")
    changes = (
        (each["path"], json.dumps(each["before"]), json.dumps(each["after"])) for each in tried["changes"]
    )
    output.print_table(("Field", "Before", "After"), changes, empty="No field would change.")
    for note in (
        *tried["notes"],
        *([f"The inspection would fail: {tried['failure']}"] if tried["failure"] else ()),
    ):
        output.say(note)
