"""What a booting machine is told: the iPXE scripts and the kernel's command line."""

import re

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api import images
from inventory_api.states import CLEANING, DEPLOYING
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound

PARTS = {"kernel": "deploy_kernel", "ramdisk": "deploy_ramdisk"}
RAMDISK_API = "/ramdisk"
_URL = re.compile(r"https?://[\w.:/%~+=?\[\]-]+")


def first(base: str) -> str:
    """One URL serves every machine, so that any DHCP server can hand it out."""
    return f"#!ipxe\nchain {base}/boot/${{netX/mac:hexhyp}}/script\n"


def refusal(reason: str) -> str:
    """The firmware goes on to its next boot device."""
    return f"#!ipxe\necho Rackwright: {_plain(reason)}\nexit 1\n"


def for_machine(conn: sa.Connection, conf: cfg.ConfigOpts, base: str, mac: str, node: Row | None) -> str:
    spelled, urls = mac.replace(":", "-"), {}
    for part, key in PARTS.items():
        if node and _URL.fullmatch(own := str(node.driver_info.get(key))):
            urls[part] = own
        else:
            image(conn, conf, part, node)
            urls[part] = f"{base}/boot/{spelled}/{part}"
    arguments = kernel_arguments(conf, base, node)
    return (
        "#!ipxe\n:again\nimgfree\n"
        f"kernel --timeout 60000 {urls['kernel']} initrd=ramdisk BOOTIF={mac} {arguments} || goto pause\n"
        f"initrd --timeout 60000 --name ramdisk {urls['ramdisk']} || goto pause\n"
        "boot\n:pause\nsleep 5\n"
        f"chain --replace {base}/boot/{spelled}/script || goto again\n"
    )


def kernel_arguments(conf: cfg.ConfigOpts, base: str, node: Row | None, *, for_all: bool = False) -> str:
    """`for_all` is for a boot server that cannot tell an inspection from a deploy."""
    usual, own = conf.pxe.kernel_append_params, node.driver_info.get("kernel_append_params") if node else None
    more = usual if own is None else str(own).replace("%default%", usual)
    collectors = ",".join(conf.pxe.collectors)
    reporting = f"ipa-inspection-callback-url={base}/v1/continue ipa-inspection-collectors={collectors}"
    obeying = f"ipa-api-url={base}{RAMDISK_API}"
    if node and node.provision_state in (*DEPLOYING, *CLEANING):
        return _plain(f"{obeying} {more}")
    return _plain(f"{reporting} {obeying * for_all} {more}")


def image(conn: sa.Connection, conf: cfg.ConfigOpts, part: str, node: Row | None) -> Row:
    """A node that came from Ironic may name an image that only Glance had. It gets the site's."""
    own, usual = node.driver_info.get(PARTS[part]) if node else None, conf.conductor[PARTS[part]]
    if found := (own and images.newest_active(conn, str(own))) or images.newest_active(conn, usual):
        return found
    raise NotFound(
        f"There is no image {usual} to boot. Run 'rackwright ramdisk build', then 'rackwright "
        "ramdisk upload'."
    )


def _plain(text: str) -> str:
    """Without what iPXE would take for a second command, a comment or a setting."""
    words = re.sub(r"[^ -~]|\$(?=\{)|\\", " ", text).split()
    return " ".join(word for word in words if word not in ("||", "&&", ";") and not word.startswith("#"))
