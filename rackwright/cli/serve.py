"""rackwright serve, and rackwright service NAME."""

from typing import TYPE_CHECKING

import click

from rackwright.cli.contexts import with_config
from rackwright.cli.signals import stop_on_signals
from rackwright_common import SERVICE_NAMES

if TYPE_CHECKING:
    from oslo_config import cfg


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="Where to listen.  [default: 127.0.0.1:5050]")
@with_config
def serve(conf: "cfg.ConfigOpts", listen: str | None) -> None:
    """Run every service in this process, on one port.

    The first start creates the database, and an admin whose password goes to STATE_DIR/clouds.yaml.
    """
    _run(conf, listen, None)


@click.command()
@click.argument("name", metavar="NAME", type=click.Choice(SERVICE_NAMES))
@click.option(
    "--listen", metavar="HOST:PORT", help="Where to listen.  [default: the API's own port on listen_address]"
)
@with_config
def service(conf: "cfg.ConfigOpts", name: str, listen: str | None) -> None:
    """Run one service. Any number of copies may run.

    NAME is portal, inventory, image, inspector, scheduler, accelerator, compute or state.
    """
    _run(conf, listen, name)


def _run(conf: "cfg.ConfigOpts", listen: str | None, name: str | None) -> None:
    stop = stop_on_signals()
    import logging

    from rackwright import assembly
    from rackwright_common import logs, systemd

    logs.setup(debug=conf.debug, log_file=conf.log_file, as_json=conf.use_json)
    assembly.tune_process()
    log = logging.getLogger("rackwright")
    with assembly.running(conf, listen, name) as running:
        log.info("Serving %s at %s, on the database %s.", name or "all APIs", running.url, running.runtime.db)
        with systemd.supervised(running.is_well):
            stop.wait()
        log.info("Stopping.")
    log.info("Stopped.")
