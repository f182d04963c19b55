"""The options and types that several commands share."""

import functools
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import click

from rackwright.cli import output
from rackwright_common import durations

Command = Callable[..., Any]
FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_csv = click.option(
    "--csv",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, _option, wanted: ctx.meta.update({output.CSV: wanted}),
    help="Print CSV that is safe to open in a spreadsheet.",
)
sysfs_root = click.option(
    "--sysfs-root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default="/sys",
    help="Read hardware from this folder instead of /sys.",
)
_DEVICE_FILE = Path("/etc/rackwright/devices.yaml")
device_file = click.option(
    "--devices",
    "device_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help=f"The device file.  [default: {_DEVICE_FILE}, if it exists]",
)


class Duration(click.ParamType):  # type: ignore[type-arg]  # Older clicks have no type argument.
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return durations.seconds(str(value))
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


def device_file_for(sysfs_root: Path, given: Path | None) -> Path | None:
    """This machine's own file says nothing about another's sysfs."""
    return given.absolute() if given else _DEVICE_FILE if sysfs_root == Path("/sys") else None


def with_outcome(command: Command) -> Command:
    """For a command that acts and tells of it. With --json, that goes to stderr, and its result to stdout.

    A result with `done` false gives the exit status 1.
    """

    @as_json
    @functools.wraps(command)
    def wrapper(*given: Any, as_json: bool, **arguments: Any) -> None:
        with redirect_stdout(sys.stderr) if as_json else nullcontext():
            result = command(*given, **arguments)
        if as_json:
            output.print_json(result)
        if isinstance(result, dict) and result.get("done") is False:
            sys.exit(1)

    return wrapper
