"""Opening a conversation with a node's BMC. Every use of stored credentials passes through here."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

from oslo_config import cfg

from inventory_api import capabilities, drivers, node_secrets
from inventory_api.drivers.interface import Bmc
from inventory_api.signals import host_of, ip_address
from rackwright_common.db import faults
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.runtime import Runtime

_PLAIN_ADDRESS = re.compile(r"(https?://)?[0-9A-Fa-f.:\[\]]+(/[\w./-]*)?")


def check(conf: cfg.ConfigOpts, node: Row) -> None:
    """Raise Invalid if the node's driver_info is incomplete, or may not be used."""
    driver = drivers.named(node.driver)
    if driver.check is None:
        return
    driver.check(node.driver_info)
    for key in node.unconfirmed_keys:
        # A name will not do, since whoever chose it may also choose what it resolves to.
        # Nor will anything that an HTTP client might read as another host than we do.
        value = str(node.driver_info.get(key))
        address = ip_address(host_of(value)) if _PLAIN_ADDRESS.fullmatch(value) else None
        allowed = address and any(
            ipaddress.ip_address(address) in each for each in conf.discovery.bmc_networks
        )
        if key in driver.properties and not allowed:
            raise Invalid(
                f"driver_info.{key}: {node.driver_info.get(key)} came from a callback and is outside "
                "[discovery] bmc_networks, so no password is sent there. Add its network to that option, "
                f"or confirm it: openstack baremetal node set {node.name or node.uuid} "
                f"--driver-info {key}=..."
            )


@contextmanager
def connected(runtime: Runtime, node: Row) -> Iterator[Bmc | None]:
    """None for a driver with no BMC. Nothing is sent before the first call."""
    make = drivers.named(node.driver).bmc
    if make is None:
        yield None
        return
    check(runtime.conf, node)
    faults.note_effect()
    with closing(make(runtime, node_secrets.unsealed(runtime.vault, node))) as bmc:
        yield bmc


def boots_with_uefi(conf: cfg.ConfigOpts, node: Row) -> bool:
    told = capabilities.of(node.properties).get("boot_mode")
    return bool((told if told in ("uefi", "bios") else conf.deploy.default_boot_mode) == "uefi")
