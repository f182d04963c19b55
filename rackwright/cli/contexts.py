"""What commands work on: a config, a database or a signed-in client, each with the options that find it."""

import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import output
from rackwright_common import durations, state_folder
from rackwright_common.errors import SetupError

if TYPE_CHECKING:
    from oslo_config import cfg
    from sqlalchemy import Connection

    from rackwright_common.db.database import Database

Command = Callable[..., Any]
FOLDER = click.Path(file_okay=False, path_type=Path)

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
SITE_CONFIG = Path("/etc/rackwright/rackwright.conf")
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


def with_config(command: Command) -> Command:
    """Passes `conf`."""

    @click.option("--state-dir", type=FOLDER, help="The state folder, in place of [DEFAULT] state_path.")
    @click.option(
        "--config-file",
        "config_files",
        multiple=True,
        type=click.Path(path_type=Path),
        help="A config file. Repeat it to layer several; later ones win.  "
        f"[default: {SITE_CONFIG}, if it can be read and no --state-dir is given]",
    )
    @functools.wraps(command)
    def wrapper(state_dir: Path | None, config_files: tuple[Path, ...], **arguments: Any) -> None:
        from rackwright import options
        from rackwright_common.logs import printable

        if not (config_files or state_dir) and os.access(SITE_CONFIG, os.R_OK):
            config_files = (SITE_CONFIG,)
        conf, warnings = options.load(config_files, state_dir)
        for warning in warnings:
            click.echo(f"Warning: {printable(warning)}", err=True)
        try:
            command(conf=conf, **arguments)
        finally:
            state_folder.hand_back(Path(conf.state_path))

    return wrapper


def with_client(command: Command) -> Command:
    """Passes `client`."""

    @functools.wraps(command)
    def wrapper(client: Callable[[], object], **arguments: Any) -> None:
        command(client=client(), **arguments)

    return with_client_on_demand(wrapper)


def with_client_on_demand(command: Command) -> Command:
    """Passes as `client` a function that makes one."""

    @click.option("--os-cloud", envvar="OS_CLOUD", help="The cloud in clouds.yaml.  [default: rackwright]")
    @click.option(
        "--state-dir", type=FOLDER, help="Sign in with the clouds.yaml in this server's state folder."
    )
    @functools.wraps(command)
    def wrapper(os_cloud: str | None, state_dir: Path | None, **arguments: Any) -> None:
        from rackwright import client, clouds

        command(client=lambda: client.Client(clouds.find(os_cloud, state_dir)), **arguments)

    return wrapper


@contextmanager
def database(conf: "cfg.ConfigOpts") -> Iterator["Database"]:
    from rackwright_common.db.database import Database
    from rackwright_common.db.faults import TRANSIENT_ERRORS, describe

    db = Database(conf)
    try:
        yield db
    except TRANSIENT_ERRORS as error:
        raise SetupError(f"The database {db} failed: {describe(error)}") from error
    finally:
        db.close()


@contextmanager
def existing_database(conf: "cfg.ConfigOpts") -> Iterator["Database"]:
    from rackwright_common.db import engines
    from rackwright_common.logs import caused_by

    url = engines.configured_url(conf)
    if url.get_backend_name() == "sqlite" and not Path(str(url.database)).exists():
        raise SetupError(
            f"There is no database at {url.database}. Give the server's --state-dir or --config-file."
        )
    with database(conf) as db, caused_by(None, "command line"):
        yield db


@contextmanager
def transaction(conf: "cfg.ConfigOpts") -> Iterator["Connection"]:
    """On a database that is already set up."""
    from rackwright_common.db import schema

    with existing_database(conf) as db:
        schema.require_current(db)
        with db.write() as conn:
            yield conn


def stop_on_signals() -> threading.Event:
    """Set by the first SIGTERM or SIGINT. A second one ends the process at once."""
    stop = threading.Event()

    def request_stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # Not here: the interrupted thread may hold the event's own lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, request_stop)
    return stop
