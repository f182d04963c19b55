"""The command's root, and the one place where errors become messages."""

import sys

import click

from rackwright.cli import (
    accelerators,
    accounts,
    agent,
    boot,
    db,
    demo,
    events,
    flavor,
    host,
    job,
    node,
    run,
    schedule,
    serve,
    servers,
    state,
    user,
)
from rackwright_common.errors import RackwrightError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="rackwright")
def rackwright() -> None:
    """Take a rack from unknown hardware to configured hosts running well-placed GPU workloads.

    Nodes, aggregates, flavors and servers are managed with the stock openstack client.
    """


for command in (
    demo.demo,
    serve.serve,
    serve.service,
    agent.agent,
    db.db,
    user.user,
    node.node,
    boot.boot,
    boot.ramdisk,
    host.host,
    schedule.schedule,
    schedule.release,
    schedule.group,
    flavor.flavor,
    run.run,
    servers.explain,
    servers.queue,
    servers.renew,
    accounts.quota,
    accounts.usage,
    accounts.audit,
    state.state,
    job.execute,
    job.job,
    events.events,
    accelerators.accelerators,
):
    rackwright.add_command(command)


def main() -> None:
    try:
        rackwright(prog_name="rackwright")
    except RackwrightError as error:
        from rackwright_common.logs import printable

        lines = error.message.split("\n") if error.code == "list" else [error.message]
        click.echo("Error: " + "\n  ".join(map(printable, lines)), err=True)
        sys.exit(1)
