"""rackwright doctor"""

import sys
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import with_config
from rackwright.cli.parameters import as_json

if TYPE_CHECKING:
    from oslo_config import cfg

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@click.option("--send-alert", is_flag=True, help="Also post a test message to the webhook.")
@as_json
@with_config
def doctor(conf: "cfg.ConfigOpts", send_alert: bool, as_json: bool) -> None:
    """Check the database, schema, broker, services, clocks, keys, certificates and boot files.

    Run it on a server's machine. It changes nothing. The exit status is 1 if a check has failed.
    """
    import logging

    from rackwright.upkeep.doctor import rounds
    from rackwright_common.logs import printable

    logging.disable()  # The libraries would log each failure that is reported here.
    click.get_current_context().call_on_close(lambda: logging.disable(logging.NOTSET))
    found = []
    for name, finding in rounds.examine(conf, send_alert=send_alert):
        found.append({"check": name, **finding._asdict()})
        if not as_json:
            status = click.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
            click.echo(f"{status} {name:13} {printable(finding.message)}")
            if finding.advice:
                output.say(f"{'':22} {finding.advice}")
    if as_json:
        output.print_json(found)
    sys.exit(any(each["status"] == "failed" for each in found))
