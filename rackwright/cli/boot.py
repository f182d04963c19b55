"""rackwright boot"""

from typing import TYPE_CHECKING

import click

from rackwright.cli.contexts import with_config
from rackwright.cli.parameters import with_outcome

if TYPE_CHECKING:
    from oslo_config import cfg


@click.group()
def boot() -> None:
    """Set up network boot."""


@boot.command()
@click.argument("server", type=click.Choice(["dnsmasq", "isc", "kea", "pxelinux"]))
@click.option("--listen", metavar="HOST:PORT", help="Where Rackwright listens, if the config does not say.")
@with_config
@with_outcome
def settings(conf: "cfg.ConfigOpts", server: str, listen: str | None) -> object:
    """Print what your own DHCP server or PXELINUX needs to boot the ramdisk."""
    from inventory_api.boot import dhcp_settings
    from rackwright_common.http.listener import Address

    address = Address.parse(listen) if listen else Address(conf.listen_address, conf.listen_port)
    text = dhcp_settings.for_site(conf, dhcp_settings.base_url(conf, address.host, address.port), server)
    click.echo(text, nl=False)
    return {"settings": text}
