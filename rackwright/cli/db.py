"""rackwright db"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import database, existing_database, with_config
from rackwright.cli.parameters import FILE, with_outcome
from rackwright_common.errors import SetupError

if TYPE_CHECKING:
    from oslo_config import cfg

    from rackwright.upkeep.archives import Manifest


@click.group()
def db() -> None:
    """Upgrade, back up, restore and copy the database."""


@db.command()
@with_config
@with_outcome
def upgrade(conf: "cfg.ConfigOpts") -> object:
    """Create the schema, or migrate it to this version's. 'rackwright serve' does this by itself."""
    from rackwright.upkeep import transfers
    from rackwright_common import processes
    from rackwright_common.db import schema

    with database(conf) as opened:
        if schema.current(opened) not in (None, newest := schema.revisions()[-1]):
            with opened.read() as conn:
                if running := processes.running(conn):
                    raise SetupError(f"Stop the services first. These still run: {processes.named(running)}.")
        state = "is now" if schema.upgrade(opened) else "was already"
        click.echo(f"The database {opened} {state} at schema {newest}.")
        output.say_each(transfers.move_images(opened, conf, keep_files=False))
    return {"schema": newest, "changed": state == "is now"}


@db.command()
@click.argument("file", type=FILE)
@click.option(
    "--with-keys", is_flag=True, help="Include secret.key. Whoever has the file then has the secrets."
)
@with_config
@with_outcome
def backup(conf: "cfg.ConfigOpts", file: Path, with_keys: bool) -> object:
    """Write the database and the images to a new FILE, and read it back. The services may keep running."""
    from rackwright.upkeep import archives
    from rackwright_common import key_files
    from rackwright_common.db import schema

    if file.exists():
        raise SetupError(f"{file} exists, and is left as it is. Give a new name.")
    with existing_database(conf) as opened:
        if schema.current(opened) is None:
            raise SetupError(f"The database {opened} is empty.")
        manifest = archives.write(opened, Path(conf.state_path), file, with_keys=with_keys)
    output.say(f"Wrote and verified {file}: {manifest.rows} rows, schema {manifest.revision}.")
    here = {key.id for key in key_files.read(Path(conf.state_path) / key_files.NAME)}
    if manifest.key_ids and manifest.key_ids[0] not in here:
        output.say(
            f"Warning: its secrets need the key {manifest.key_ids[0]}, which is not in {conf.state_path}.",
            err=True,
        )
    elif manifest.key_ids and not with_keys:
        output.say(
            f"Its secrets need the key {manifest.key_ids[0]}. Keep a copy of {conf.state_path}/secret.key."
        )
    for uuid in manifest.lacking:
        output.say(
            f"Warning: the file of the image {uuid} is not on this machine, so it is left out.", err=True
        )
    return _outline(file, manifest)


@db.command()
@click.argument("file", type=FILE)
@with_outcome
def verify(file: Path) -> object:
    """Check that a backup is whole. It needs no database."""
    from rackwright.upkeep import archives

    with archives.opened(file) as archive:
        manifest = archive.manifest
    made = f"{manifest.created_at:%Y-%m-%d %H:%M:%S} UTC"
    output.say(f"{file} is whole: {manifest.rows} rows, schema {manifest.revision}, made at {made}.")
    return _outline(file, manifest)


@db.command()
@click.argument("file", type=FILE)
@click.option("--without-keys", is_flag=True, help="Go on although the key to its secrets is lost.")
@with_config
@with_outcome
def restore(conf: "cfg.ConfigOpts", file: Path, without_keys: bool) -> object:
    """Fill an empty database of any kind from a backup, and bring it to this version's schema."""
    from rackwright.upkeep import transfers

    with database(conf) as opened:
        return {"report": output.say_each(transfers.restore(opened, conf, file, without_keys=without_keys))}


@db.command()
@click.argument("url", envvar="RACKWRIGHT_TARGET_DATABASE")
@with_config
@with_outcome
def copy(conf: "cfg.ConfigOpts", url: str) -> object:
    """Copy the database to the empty one at URL, such as postgresql://USER:PASSWORD@HOST/NAME.

    Stop the services first. RACKWRIGHT_TARGET_DATABASE can give the URL, out of the process list.
    """
    from rackwright.upkeep import transfers
    from rackwright_common.config_files import literal
    from rackwright_common.db import engines

    engines.parsed_url(url, "The target")
    with existing_database(conf) as source:
        conf.set_override("connection", literal(url), group="database")
        with database(conf) as target:
            report = output.say_each(transfers.copy(source, target, conf))
    output.say("Next, set [database] connection to that URL and start the services.")
    return {"report": report}


def _outline(file: Path, manifest: "Manifest") -> dict[str, object]:
    made = {"file": str(file), "created_at": manifest.created_at.isoformat(), "schema": manifest.revision}
    return made | {"rows": manifest.rows, "key_ids": manifest.key_ids, "lacking_images": manifest.lacking}
