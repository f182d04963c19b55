"""rackwright node import"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import FILE, as_json
from rackwright_common.errors import Invalid, RackwrightError, did_you_mean

if TYPE_CHECKING:
    from rackwright.client import Client

_MOST_NODES = 10_000


@click.command("import")
@click.argument("files", nargs=-1, type=FILE)
@click.option(
    "--from-ironic",
    metavar="CLOUD|URL",
    help="A cloud in clouds.yaml, or the URL of an Ironic that needs no sign-in.",
)
@click.option("--skip", multiple=True, metavar="NODE", help="Leave this node of Ironic's out.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="HEADING=FIELD",
    help="Say what a column means, or 'ignore' it.",
)
@click.option("--sheet", "sheets", multiple=True, help="Read only this sheet of a workbook.")
@click.option("--driver", help="For rows that name none.  [default: redfish for a URL, otherwise ipmi]")
@click.option("--bmc-username", help="For BMCs that have none.")
@click.option(
    "--bmc-password", envvar="RACKWRIGHT_BMC_PASSWORD", show_envvar=True, help="For BMCs that have none."
)
@click.option("--dry-run", is_flag=True, help="Check everything and say what would happen.")
@as_json
@with_client
def import_nodes(
    client: "Client",
    files: tuple[Path, ...],
    from_ironic: str | None,
    skip: tuple[str, ...],
    columns: tuple[str, ...],
    sheets: tuple[str, ...],
    driver: str | None,
    bmc_username: str | None,
    bmc_password: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Enrol the machines in CSV, xlsx, YAML or JSON files, or those of a running Ironic.

    Either all are imported or none. A machine that has a node already is brought up to date.
    """
    from rackwright import clouds
    from rackwright.node_lists import columns as known
    from rackwright.node_lists import files as from_file
    from rackwright.node_lists import ironic

    if bool(files) == bool(from_ironic):
        raise click.UsageError("Give either files or --from-ironic.")
    meanings = {heading: name.strip() for heading, _, name in (each.rpartition("=") for each in columns)}
    for heading, name in meanings.items():
        if not heading or name not in known.FIELDS:
            hint = did_you_mean(name, known.FIELDS)
            raise click.BadParameter(
                f"it must be HEADING= and one of {', '.join(known.FIELDS)}.{hint}", param_hint="--column"
            )
    reading = known.Reading(meanings, driver, sheets)
    read = [from_file.read(path, reading) for path in files]
    entries, problems = (
        [entry for some, _ in read for entry in some],
        [problem for _, some in read for problem in some],
    )
    if from_ironic:
        cloud = (
            {"auth_type": "none", "auth": {"endpoint": from_ironic}}
            if "://" in from_ironic
            else clouds.entry(from_ironic)
        )
        entries = ironic.read(cloud, reading, skip)
    if absent := [
        heading for heading in meanings if known.plain(heading) not in map(known.plain, reading.headings)
    ]:
        raise Invalid(f"--column: there is no column {absent[0]}.{did_you_mean(absent[0], reading.headings)}")
    if len(entries) > _MOST_NODES:
        raise Invalid(f"One import takes at most {_MOST_NODES} machines, and this has {len(entries)}.")
    if reading.headings:
        reading.note(
            f"Columns: {', '.join(f'{heading} -> {name}' for heading, name in reading.headings.items())}."
        )
    for note in reading.notes:
        output.say(note, err=True)
    fallbacks = {
        key: value for key, value in (("username", bmc_username), ("password", bmc_password)) if value
    }
    body = {"nodes": entries, "problems": problems, "fallbacks": fallbacks, "dry_run": dry_run}
    try:
        done = client.call("baremetal", "POST", "/v1/node_imports", body)["nodes"]
    except RackwrightError as error:
        raise Invalid(error.message, code="list") from None
    if as_json:
        output.print_json(done)
        return
    changed = [
        (each["action"], each["name"] or each["uuid"], each["place"], "; ".join(each["changes"]))
        for each in done
        if each["action"] != "keep"
    ]
    if changed:
        output.print_table(("Action", "Node", "From", "Details"), changed)
    counts = Counter(each["action"] for each in done)
    tally = f"{counts['create']} created, {counts['update']} updated, {counts['keep']} unchanged."
    click.echo(f"Nothing was written. It would be: {tally}" if dry_run else tally)
