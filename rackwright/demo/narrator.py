"""The demo's output: headings, and live progress while something is awaited."""

import sys
import textwrap
import time
from collections.abc import Callable

import click
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from rackwright.cli import output
from rackwright_common.errors import RackwrightError
from rackwright_common.logs import printable

INDENT = 3
_PATIENCE = 120  # Seconds without any progress.


class DemoFailed(RackwrightError):
    pass


class Narrator:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._chapter = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def chapter(self, title: str) -> None:
        self._chapter += 1
        click.secho(f"\n{self._chapter}. {title}", bold=True)

    def say(self, text: str, depth: int = 1) -> None:
        margin = " " * INDENT * depth
        width = min(output.console().width, 110)
        wrapped = textwrap.fill(
            printable(text),
            width,
            initial_indent=margin,
            subsequent_indent=margin,
            break_long_words=False,
            break_on_hyphens=False,
        )
        click.echo(wrapped)

    def wait(self, label: str, total: int, done: Callable[[], int]) -> None:
        """Poll `done` until it reaches `total`."""
        columns = TextColumn(" " * INDENT + label, markup=False), BarColumn(), MofNCompleteColumn()
        started = progressed = time.monotonic()
        with Progress(
            *columns, console=output.console(), transient=True, disable=not sys.stdout.isatty()
        ) as progress:
            bar, count = progress.add_task(label, total=total), 0
            while (now_done := done()) < total:
                if now_done > count:
                    count, progressed = now_done, time.monotonic()
                if time.monotonic() - progressed > _PATIENCE:
                    raise DemoFailed(f"{label}: only {count} of {total}, and no more for {_PATIENCE} s.")
                progress.update(bar, completed=count)
                time.sleep(0.05 + total / 500)
        self.say(f"{label}: {total} of {total}, in {time.monotonic() - started:.1f} s")
