"""rackwright agent"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rackwright.cli.contexts import with_client_on_demand
from rackwright.cli.parameters import FILE, FOLDER, device_file, device_file_for, sysfs_root, with_outcome
from rackwright.cli.signals import stop_on_signals

if TYPE_CHECKING:
    from collections.abc import Callable

    from rackwright.client import Client


@click.group(invoke_without_command=True)
@click.option(
    "--join",
    "token",
    metavar="TOKEN",
    envvar="RACKWRIGHT_JOIN_TOKEN",
    show_envvar=True,
    help="From 'rackwright host token'. Needed only the first time.",
)
@click.option("--url", help="The server or its portal. Needed only the first time.")
@click.option("--name", help="The name to join under.  [default: the machine's host name]")
@click.option(
    "--state-dir",
    type=FOLDER,
    help="For its credential, leases and guests.  [default: rackwright-agent in /var/lib or ~/.local/state]",
)
@sysfs_root
@device_file
@click.option(
    "--cdi-dir",
    type=FOLDER,
    help="For leases' CDI specs.  [default: /var/run/cdi for root, otherwise cdi in the state folder]",
)
@click.option(
    "--libvirt", "libvirt_uri", metavar="URI", help="Run guests through this libvirt, such as qemu:///system."
)
@click.option(
    "--salt-config",
    type=FOLDER,
    help="Holds the files 'grains' and 'minion'.  [default: /etc/salt; with --sysfs-root, STATE_DIR/salt]",
)
@click.option(
    "--reboot-command",
    help="What a rollout with --reboot runs.  [default: shutdown -r now; with --sysfs-root, none]",
)
@click.option("--allow-plain-http", is_flag=True, help="Use http:// URLs that lead to other machines too.")
@click.option("--join-only", is_flag=True, help="Join, or check that this host has, and exit.")
@click.option("--json-logs", is_flag=True, help="Log one JSON object a line.")
@click.option("--debug", is_flag=True, help="Log at debug level.")
def agent(
    token: str | None,
    url: str | None,
    name: str | None,
    state_dir: Path | None,
    sysfs_root: Path,
    device_file: Path | None,
    cdi_dir: Path | None,
    libvirt_uri: str | None,
    salt_config: Path | None,
    reboot_command: str | None,
    allow_plain_http: bool,
    join_only: bool,
    json_logs: bool,
    debug: bool,
) -> None:
    """Run on a host: join, report its hardware, hold its leases and guests, and apply its states."""
    if click.get_current_context().invoked_subcommand:
        return
    stop = stop_on_signals()
    import os
    import socket

    from rackwright.agent import agent, membership
    from rackwright_common import logs, state_folder
    from rackwright_common.host import sysfs
    from state_api.host import rebooting

    if url and not url.startswith(("http://", "https://")):
        raise click.BadParameter("it must start with http:// or https://.", param_hint="--url")
    logs.setup(debug=debug, as_json=json_logs)
    folder = (state_dir or state_folder.default("rackwright-agent")).resolve()
    if cdi_dir is None and sysfs_root == sysfs.REAL and os.geteuid() == 0:
        cdi_dir = Path("/var/run/cdi")
    os.environ.pop("RACKWRIGHT_JOIN_TOKEN", None)  # Or every command that a job runs would have it.
    if sysfs_root == sysfs.REAL:  # Otherwise the host is not this machine.
        salt_config, reboot_command = salt_config or Path("/etc/salt"), reboot_command or "shutdown -r now"
    devices = device_file_for(sysfs_root, device_file)
    settings = membership.Settings(
        folder,
        sysfs_root.absolute(),
        socket.gethostname(),
        name,
        url,
        token,
        devices,
        cdi_dir and cdi_dir.absolute(),
        libvirt_uri,
        allow_plain_http,
        salt_config and salt_config.absolute(),
        rebooting.by_command(reboot_command) if reboot_command else None,
    )
    (agent.join if join_only else agent.run)(settings, stop)


@agent.command()
@click.option(
    "--wheels",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take the libraries from this folder of wheels, for hosts of another architecture or C library.",
)
@click.option(
    "--python",
    type=click.Path(exists=True, path_type=Path),
    help="A relocatable Python to include, as a folder or a tar file, for hosts without 3.11 or newer.",
)
@click.option("--architecture", help="The hosts', as 'uname -m' prints it.  [default: this machine's]")
@click.option(
    "--output",
    "-o",
    type=FILE,
    help="Write this file, and upload nothing.",
)
@with_client_on_demand
@with_outcome
def bundle(
    client: "Callable[[], Client]",
    wheels: Path | None,
    python: Path | None,
    architecture: str | None,
    output: Path | None,
) -> object:
    """Pack this version's agent with its libraries, and have the server hand it out. It needs no network."""
    import platform
    import tempfile

    from rackwright.bundles import packing

    recipe = packing.Recipe(architecture or platform.machine(), wheels, python)
    signed_in = None if output else client()
    with tempfile.TemporaryDirectory() as folder:
        names = packing.pack(recipe, path := output or Path(folder, "bundle"))
        click.echo(
            f"Packed {len(names)} wheels for {recipe.architecture}, {path.stat().st_size / 2**20:.1f} MiB."
        )
        if signed_in:
            with path.open("rb") as file:
                signed_in.request("identity", "PUT", f"/bundles/{recipe.architecture}", data=file)
            click.echo("The server hands it out. 'rackwright host token' prints the line that installs it.")
    return {"architecture": recipe.architecture, "wheels": names, "uploaded": output is None}
