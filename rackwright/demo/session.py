"""Starting the services and the rack for the demo, and taking them down again."""

import shlex
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from rackwright import assembly, clouds, options
from rackwright.cli.signals import stop_on_signals
from rackwright.client import Client
from rackwright.demo import configuration, machines, this_machine, workloads
from rackwright.demo.narrator import Narrator
from rackwright.simulator.rack import Rack
from rackwright_common import logs, state_folder
from rackwright_common.errors import SetupError


def run(*, keep: bool, state_dir: Path | None, listen: str | None, size: int) -> None:
    narrator = Narrator()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it too cleans up.
    assembly.tune_process()
    with _folder(state_dir) as folder:
        conf, _ = options.load([], folder)
        conf.set_override("connection", None, group="database")  # Never one that the environment names.
        conf.set_override("power_on_interval", 0.05, group="conductor")  # No real breaker can trip.
        with assembly.running(conf, listen) as server, closing(Rack(folder / "rack", server.url)) as rack:
            logs.setup(log_file=str(folder / "rackwright.log"))
            add_trees(folder)
            click.secho(f"Rackwright is serving at {server.url}, on SQLite in {folder}", bold=True)
            narrator.say(
                "Real: all services and APIs, the collector, the agents, the state engine and the scheduler."
            )
            narrator.say(
                f"Simulated: {size} machines, with their Redfish BMCs, network boot, disks, sysfs and GPUs."
            )
            this_machine.show(narrator)
            walk(narrator, Client(clouds.find(None, folder)), rack, size)
            stop = stop_on_signals()
            click.secho(f"\nThe whole path worked, in {narrator.seconds:.1f} s.", fg="green", bold=True)
            if keep:
                _suggest_commands(folder, server.url)
                stop.wait()
            else:
                click.echo("To explore the result, run it again with --keep.")


def add_trees(state_dir: Path) -> None:
    for tree in ("states", "pillar"):
        shutil.copytree(Path(__file__).parent / tree, state_dir / tree, copy_function=shutil.copyfile)


def walk(narrator: Narrator, client: Client, rack: Rack, size: int) -> None:
    zones = machines.build(rack, size)
    machines.inspect(narrator, client, rack)
    machines.join(narrator, client, rack, zones)
    configuration.configure(narrator, client, rack)
    workloads.place(narrator, client, rack, zones)


@contextmanager
def _folder(given: Path | None) -> Iterator[Path]:
    if given is None:
        with tempfile.TemporaryDirectory(prefix="rackwright-demo-") as temporary:
            yield Path(temporary)
        return
    state_folder.create(given)
    if any(entry.name != "serve.lock" for entry in given.iterdir()):
        raise SetupError(
            f"{given} is not empty. The demo adds made-up machines, so it needs a folder of its own."
        )
    yield given.absolute()


def _suggest_commands(folder: Path, url: str) -> None:
    commands, clouds_file = (
        shlex.quote(str(path)) for path in (Path(sys.executable).parent, folder / clouds.FILE_NAME)
    )
    click.echo(
        "Still serving. Press Ctrl-C to stop.\n"
        "States that you add run on this real machine, as you. Keep them under grains['agent_state_dir'].\n"
        f"The dashboard is at {url}. Sign in as admin, with the password in {clouds_file}.\n"
        "In another terminal, try:\n"
        f"   export OS_CLIENT_CONFIG_FILE={clouds_file} OS_CLOUD={clouds.CLOUD} PATH={commands}:$PATH\n"
        "   rackwright status\n"
        "   rackwright exec -G rackwright:gpus:8 grains.get rackwright:zone\n"
        "   rackwright server explain serve-model\n"
        "   openstack server create --image lease --flavor gpu.1 --wait mine   # from python-openstackclient"
    )
