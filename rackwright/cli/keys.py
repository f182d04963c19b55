"""rackwright keys"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import current_database, with_config
from rackwright.cli.parameters import with_outcome

if TYPE_CHECKING:
    from oslo_config import cfg


@click.group()
def keys() -> None:
    """Change the key that secrets are encrypted with. The services keep running."""


@keys.command()
@with_config
@with_outcome
def rotate(conf: "cfg.ConfigOpts") -> object:
    """Make a new key and encrypt every secret with it. With several machines, it says what to copy where."""
    from rackwright.upkeep import keys

    with current_database(conf) as opened:
        return {"report": output.say_each(keys.rotate(opened, Path(conf.state_path)))}


@keys.command()
@with_config
@with_outcome
def prune(conf: "cfg.ConfigOpts") -> object:
    """After a rotation, take the old keys out of use."""
    from rackwright.upkeep import keys

    with current_database(conf) as opened:
        return {"report": output.say_each(keys.prune(opened, Path(conf.state_path)))}
