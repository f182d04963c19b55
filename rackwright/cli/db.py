"""rackwright db"""

from typing import TYPE_CHECKING

import click

from rackwright.cli.contexts import database, with_config

if TYPE_CHECKING:
    from oslo_config import cfg


@click.group()
def db() -> None:
    """Look after the database."""


@db.command()
@with_config
def upgrade(conf: "cfg.ConfigOpts") -> None:
    """Create the schema, or migrate it to this version's. 'rackwright serve' does this by itself."""
    from rackwright_common.db import schema

    with database(conf) as opened:
        state = "is now" if schema.upgrade(opened) else "was already"
        click.echo(f"The database {opened} {state} at schema {schema.revisions()[-1]}.")
