"""The command's root, and the one place where errors become messages."""

import sys
from importlib import import_module

import click

from rackwright.cli import examples
from rackwright.cli.grammar import Pointer
from rackwright_common import VERSION
from rackwright_common.errors import RackwrightError

_EXIT_STATUSES = {"not_a_member": 77}  # The agent's unit does not restart after it.
# Each is in the module of its name.
_COMMANDS = (
    *("accelerators", "agent", "audit", "boot", "completion", "db", "demo", "doctor", "event", "exec"),
    *("flavor", "group", "host", "init", "job", "keys", "node", "queue", "quota", "ramdisk", "run"),
    *("schedule", "serve", "server", "state", "status", "usage", "user"),
)
_GUESTS = {
    "events": "event",
    "explain": "server",
    "release": "schedule",
    "renew": "server",
    "service": "serve",
}
_MODULES = dict(zip(_COMMANDS, _COMMANDS, strict=True)) | _GUESTS
_POINTERS = {
    "aggregate": "openstack aggregate",
    "gpu": "rackwright accelerators",
    "help": "rackwright --help",
    "image": "openstack image",
    "machine": "rackwright node",
}


class _OnDemand(click.Group):
    """A command loads only its own module, which keeps the agent small and every start quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if instead := _POINTERS.get(cmd_name):
            return Pointer(cmd_name, instead)
        # For a misspelt one, click suggests the nearest of all.
        for module in [_MODULES[cmd_name]] if cmd_name in _MODULES else _COMMANDS:
            found = vars(import_module(f"rackwright.cli.{module}")).values()
            commands = [each for each in found if isinstance(each, click.Command)]
            verbs = [
                verb for each in commands if isinstance(each, click.Group) for verb in each.commands.values()
            ]
            for each in commands:
                if _MODULES.get(each.name or "") == module and each not in verbs:
                    examples.attach(each, each.name or "")
                    self.add_command(each)
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_OnDemand, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(VERSION)
def rackwright() -> None:
    """Take a rack from unknown hardware to configured hosts running well-placed GPU workloads.

    Start with 'rackwright status'. Nodes, aggregates, flavors and servers are created with the stock
    openstack client.
    """


def main() -> None:
    try:
        rackwright(prog_name="rackwright")
    except RackwrightError as error:
        from rackwright_common.logs import printable

        lines = error.message.split("\n") if error.code == "list" else [error.message]
        click.echo("Error: " + "\n  ".join(map(printable, lines)), err=True)
        sys.exit(_EXIT_STATUSES.get(error.code, 1))
