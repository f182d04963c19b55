"""rackwright usage"""

from collections import defaultdict
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.grammar import Noun
from rackwright.cli.parameters import as_csv, as_json

if TYPE_CHECKING:
    from rackwright.client import Client

_KEYS = "project", "user", "model"
_HOURS = {"gpu_hours": "GPU-hours", "cpu_hours": "CPU-hours", "memory_gib_hours": "GiB-hours"}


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
