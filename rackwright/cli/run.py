"""rackwright run"""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import FOLDER, Duration

if TYPE_CHECKING:
    from rackwright.client import Client


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--gpus", type=click.IntRange(min=0), help="Whole GPUs.  [default: 0]")
@click.option("--cpus", "vcpus", type=click.IntRange(min=1), help="CPUs to claim.  [default: 1]")
@click.option(
    "--memory",
    "memory_mb",
    type=click.IntRange(min=1),
    metavar="MIB",
    help="Memory to claim.  [default: 1024]",
)
@click.option("--flavor", help="In place of those three, such as for a MIG slice or GPUs with their NICs.")
@click.option("--wait", type=Duration(), default="1d", show_default=True, help="How long to wait for room.")
@click.option("--priority", type=int, default=0, help="Higher goes first. Above 0 is for admins.")
@click.option("--name", help="The lease's name.  [default: the command's]")
@click.option(
    "--agent-dir", type=FOLDER, help="The agent's state folder.  [default: /var/lib/rackwright-agent]"
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@with_client
def run(
    client: "Client",
    wait: int,
    priority: int,
    name: str | None,
    agent_dir: Path | None,
    command: tuple[str, ...],
    **sizes: int | str | None,
) -> None:
    """On a host: wait for a lease there, run COMMAND with its devices, and release them however it ends.

    The command is told which devices are its own. It is not confined to them, nor to its CPUs and memory.
    """
    from rackwright.procedures import running

    folder, host_uuid = running.this_host(agent_dir)
    if not shutil.which(command[0]):
        output.say(f"Error: there is no command {command[0]}, or it may not be run.", err=True)
        sys.exit(127)
    order = {
        "name": name or f"run-{Path(command[0]).name}"[:255],
        "host_uuid": host_uuid,
        "hints": {"wait": wait, "priority": priority, "expires": running.EXPIRY},
        **{key: value for key, value in sizes.items() if value is not None},
    }
    sys.exit(running.run(client, folder, order, command, lambda text: output.say(text, err=True)))
