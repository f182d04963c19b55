"""rackwright demo"""

from pathlib import Path

import click

from rackwright.cli.parameters import FOLDER


@click.command()
@click.option("--keep", is_flag=True, help="Go on serving afterwards, until Ctrl-C.")
@click.option("--state-dir", type=FOLDER, help="A new or empty folder.  [default: a temporary one]")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Where to listen.  [default: a free port, or 127.0.0.1:5050 with --keep]",
)
@click.option(
    "--hosts",
    type=click.IntRange(1, 250),
    default=6,
    show_default=True,
    help="Machines in the simulated rack.",
)
def demo(keep: bool, state_dir: Path | None, listen: str | None, hosts: int) -> None:
    """Walk the whole path on a simulated rack, with the real services."""
    from rackwright.demo import session

    session.run(
        keep=keep, state_dir=state_dir, listen=listen or (None if keep else "127.0.0.1:0"), size=hosts
    )
