"""rackwright event"""

import itertools
from typing import TYPE_CHECKING

import click

from rackwright.cli import completion, output
from rackwright.cli.contexts import with_client
from rackwright.cli.grammar import unlisted
from rackwright.cli.parameters import as_csv, as_json

if TYPE_CHECKING:
    from rackwright.client import Client


_KINDS = (
    " Kinds: node, callback, host, server, consumer, job, aggregate, "
    "flavor, device_profile, image, rule, user, join_token."
)


@click.group()
def event() -> None:
    """Read the event log."""


@event.command("list")
@click.argument("subject", required=False, shell_complete=completion.NODES)
@click.option("--kind", help=f"Only this kind of thing.{_KINDS}")
@click.option(
    "--limit", type=click.IntRange(min=1), default=50, show_default=True, help="How many of the latest."
)
@as_csv
@as_json
@with_client
def list_events(client: "Client", subject: str | None, kind: str | None, limit: int, as_json: bool) -> None:
    """Show what happened and why, to everything or to the thing with this name or id."""
    newest = client.each("identity", "/events", "events", subject=subject, kind=kind, limit=limit)
    found = list(itertools.islice(newest, limit))[::-1]
    if as_json:
        output.print_json(found)
        return
    rows = (
        (
            output.moment(each["first_at"]),
            each["level"],
            f"{each['kind']} {each['subject_name'] or each['subject_id']}",
            each["actor"],
            each["message"]
            + (f" ({each['count']} times, until {each['last_at'][:19]})" if each["count"] > 1 else ""),
        )
        for each in found
    )
    output.print_table(
        ("Time (UTC)", "Level", "Subject", "By", "What"),
        rows,
        empty=f"No event matches.{' A name or id must be whole.' if subject else ''}{_KINDS if kind else ''}",
    )


events = unlisted(list_events, "events")
