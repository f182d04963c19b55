"""rackwright events"""

import itertools
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import as_json, with_client

if TYPE_CHECKING:
    from rackwright.client import Client


_KINDS = (
    " Kinds: node, callback, host, server, consumer, job, aggregate, "
    "flavor, device_profile, image, rule, user, join_token."
)


@click.command()
@click.argument("subject", required=False)
@click.option("--kind", help=f"Only this kind of thing.{_KINDS}")
@click.option(
    "--limit", type=click.IntRange(min=1), default=50, show_default=True, help="How many of the latest."
)
@as_json
@with_client
def events(client: "Client", subject: str | None, kind: str | None, limit: int, as_json: bool) -> None:
    """Show what happened and why, to everything or to the thing with this name or id."""
    newest = client.each("identity", "/events", "events", subject=subject, kind=kind, limit=limit)
    found = list(itertools.islice(newest, limit))[::-1]
    if as_json:
        output.print_json(found)
        return
    rows = (
        (
            output.moment(event["first_at"]),
            event["level"],
            f"{event['kind']} {event['subject_name'] or event['subject_id']}",
            event["actor"],
            event["message"]
            + (f" ({event['count']} times, until {event['last_at'][:19]})" if event["count"] > 1 else ""),
        )
        for event in found
    )
    output.print_table(
        ("Time (UTC)", "Level", "Subject", "By", "What"),
        rows,
        empty=f"No event matches.{_KINDS if kind else ''}",
    )
