"""Printing tables and JSON. Text from users and machines stays text."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console


CSV = "rackwright.csv"  # In the context's meta.
_MOST_WRAPPED = 200  # Wrapping takes a millisecond for each row.
# A spreadsheet would run the first kind as a formula, and make a date of the second.
_NOT_AS_TEXT = re.compile(r"\s*[=+@\uff1d\uff0b\uff0d\uff20]|\s*-(?![0-9.]*$)|[0-9]+/[0-9]+$")


def console() -> "Console":
    """Off a terminal, lines are not wrapped, so that grep sees whole rows."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else 10_000
    return Console(markup=False, emoji=False, highlight=False, width=width)


def say(text: str, *, err: bool = False) -> None:
    from rackwright_common.logs import printable

    click.echo(printable(text), err=err)


def say_each(lines: Iterable[str], *, err: bool = False) -> list[str]:
    """Each as it comes, since the next may take long. Returns them."""
    said = []
    for line in lines:
        say(line, err=err)
        said.append(line)
    return said


def moment(instant: str) -> str:
    return instant[:19].replace("T", " ")


def utc(instant: str) -> str:
    return f"{moment(instant)} UTC"


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width or is_csv() else f"{text[: width - 3]}..."


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def is_csv() -> bool:
    return bool((context := click.get_current_context(silent=True)) and context.meta.get(CSV))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "", indent: int = 0
) -> None:
    if is_csv():
        _print_csv([headings, *rows])
        return
    from rich.padding import Padding
    from rich.table import Column, Table

    from rackwright_common.logs import printable

    cells = [[printable("-" if cell is None else str(cell)) for cell in row] for row in rows]
    # Only the last column wraps, so that names and numbers stay whole on a narrow terminal.
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    if len(cells) > _MOST_WRAPPED:
        lines = (" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in [headings, *cells])
        click.echo("\n".join(lines))
        return
    screen = console()
    screen.width = max(screen.width, indent + sum(widths[:-1]) + 2 * len(widths) + min(widths[-1], 24))
    columns = [Column(heading, no_wrap=True) for heading in headings[:-1]]
    table = Table(*columns, Column(headings[-1], overflow="fold"), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*row)
    with screen.capture() as captured:
        screen.print(Padding.indent(table if table.row_count else empty, indent))
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _print_csv(rows: Iterable[Sequence[object]]) -> None:
    import csv

    from rackwright_common.logs import printable

    texts = (["" if cell is None else printable(str(cell)) for cell in row] for row in rows)
    # One that splits at semicolons would begin a cell there, whatever the quotes.
    texts = ([re.sub(r";(?=\s*[=+@-])", ";'", text) for text in row] for row in texts)
    writer = csv.writer(sys.stdout)
    writer.writerows([f"'{text}" if _NOT_AS_TEXT.match(text) else text for text in row] for row in texts)
