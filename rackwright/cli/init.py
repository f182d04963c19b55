"""rackwright init"""

from pathlib import Path

import click

from rackwright.cli import output
from rackwright.cli.contexts import SITE_CONFIG
from rackwright.cli.parameters import FILE, FOLDER, with_outcome


@click.command()
@click.option("--listen-address", metavar="ADDRESS", help="Such as 0.0.0.0.  [default: 127.0.0.1]")
@click.option(
    "--database", metavar="URL", envvar="OS_DATABASE__CONNECTION", show_envvar=True, help="[default: SQLite]"
)
@click.option(
    "--transport-url",
    metavar="URL",
    envvar="OS_DEFAULT__TRANSPORT_URL",
    show_envvar=True,
    help="The broker, for separate services.",
)
@click.option(
    "--key-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="On a further machine: a copy of the first one's secret.key.",
)
@click.option("--network-boot", is_flag=True, help="Let the services run dnsmasq and the MAC filter.")
@click.option("--config-file", type=FILE, default=SITE_CONFIG, show_default=True)
@click.option("--state-dir", type=FOLDER, default="/var/lib/rackwright", show_default=True)
@click.option("--root", type=FOLDER, default="/", help="Write everything below this folder instead.")
@with_outcome
def init(
    listen_address: str | None,
    database: str | None,
    transport_url: str | None,
    key_file: Path | None,
    network_boot: bool,
    config_file: Path,
    state_dir: Path,
    root: Path,
) -> object:
    """Make this machine a server: write its config, key and systemd units, and create its user.

    It starts nothing. A config or a key that exists is kept, so it can be run again after an upgrade.
    """
    from rackwright.upkeep import setting_up
    from rackwright_common import state_folder

    places = root.resolve(), config_file.absolute(), state_dir.absolute()
    wishes = setting_up.Wishes(*places, listen_address, database, transport_url, key_file, network_boot)
    output.say_each(setting_up.set_up(wishes))
    state_folder.hand_back(wishes.root / wishes.state.relative_to("/"))
    named = "" if wishes.config == SITE_CONFIG else f" --config-file {wishes.config}"
    unit = "rackwright.target" if transport_url else "rackwright"
    steps = f"rackwright db upgrade{named}", "systemctl daemon-reload", f"systemctl enable --now {unit}"
    click.echo("Next:" + "".join(f"\n  {step}" for step in (*steps, f"rackwright doctor{named}")))
    return {"config_file": str(wishes.config), "state_dir": str(wishes.state), "next": steps}
