"""What commands work on: a config, a database or a signed-in client, each with the options that find it."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import output
from rackwright.cli.parameters import FOLDER, Command
from rackwright_common import state_folder
from rackwright_common.errors import SetupError

if TYPE_CHECKING:
    from oslo_config import cfg
    from sqlalchemy import Connection

    from rackwright_common.db.database import Database

SITE_CONFIG = Path("/etc/rackwright/rackwright.conf")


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

        if not (config_files or state_dir) and os.access(SITE_CONFIG, os.R_OK):
            config_files = (SITE_CONFIG,)
        conf, warnings = options.load(config_files, state_dir)
        for warning in warnings:
            output.say(f"Warning: {warning}", err=True)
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
def current_database(conf: "cfg.ConfigOpts") -> Iterator["Database"]:
    from rackwright_common.db import schema

    with existing_database(conf) as db:
        schema.require_current(db)
        yield db


@contextmanager
def transaction(conf: "cfg.ConfigOpts") -> Iterator["Connection"]:
    with current_database(conf) as db, db.write() as conn:
        yield conn
