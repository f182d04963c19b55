"""Pointing a machine at the ramdisk: by the network, or by a virtual CD where there is no PXE."""

import hashlib
import hmac
import secrets
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api import bmc_access, drivers, images, nodes
from inventory_api.boot import cds, dhcp_settings, scripts
from inventory_api.work import Work
from rackwright_common import state_folder
from rackwright_common.atomic_files import move_durably
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound, SetupError
from rackwright_common.runtime import Runtime

_CACHED_FOR = 7 * 86400


def aim_at_ramdisk(work: Work) -> str:
    """For the next boot. Returns what to tell the operator."""
    if work.bmc is None:
        return "boot it into the ramdisk yourself."
    uefi = bmc_access.boots_with_uefi(work.conf, work.node)
    if work.node.boot_interface != drivers.VIRTUAL_MEDIA:
        work.bmc.set_boot_device("pxe", persistent=False, uefi=uefi)
        return "it will boot from the network."
    key = work.node.intent.get("media_key") or secrets.token_hex(16)
    with work.run.write(before_action=work.bmc.time_limit) as conn:
        check(conn, work.run.runtime, work.node)
        work.node = nodes.change(conn, work.node, intent=work.node.intent | {"media_key": key})
    base = str(work.conf.deploy.external_http_url or _base(work.run.runtime)).rstrip("/")
    work.bmc.change_media(f"{base}/boot/media/{work.node.uuid}/{key}.iso")
    work.bmc.set_boot_device("cdrom", persistent=False, uefi=uefi)
    return "it will boot from a virtual CD."


def eject(work: Work) -> None:
    """If we have inserted a CD."""
    if work.bmc and "media_key" in work.node.intent:
        work.bmc.change_media(None)
        with work.run.write(before_action=work.bmc.time_limit) as conn:
            rest = {key: value for key, value in work.node.intent.items() if key != "media_key"}
            work.node = nodes.change(conn, work.node, intent=rest)


def check(conn: sa.Connection, runtime: Runtime, node: Row) -> None:
    """A machine says little about a boot that failed, so what would be missing is found first."""
    if node.boot_interface == drivers.VIRTUAL_MEDIA:
        _parts(conn, runtime.conf, node)
        _base(runtime)
    elif runtime.conf.dnsmasq.subnet:  # Another boot server may have its own.
        scripts.for_machine(conn, runtime.conf, "", "", node)


def opened(runtime: Runtime, ident: str, name: str) -> BinaryIO:
    with runtime.db.read() as conn:
        key = node.intent.get("media_key") if (node := nodes.find(conn, ident)) else None
        if not (node and key and hmac.compare_digest(name.encode(), f"{key}.iso".encode())):
            raise NotFound("No node boots from this CD now.")
        parts = _parts(conn, runtime.conf, node)
    return runtime.part(_Shelf).opened(parts, scripts.kernel_arguments(runtime.conf, _base(runtime), node))


class _Shelf:
    """A CD says nothing of its node, so a whole rack shares one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._folder = runtime, runtime.state_path / "cache/media"
        self._lock = threading.Lock()

    def opened(self, parts: dict[str, Row | Path], arguments: str) -> BinaryIO:
        named = {key: str(each) if isinstance(each, Path) else each.uuid for key, each in parts.items()}
        path = self._folder / f"{hashlib.sha256(repr((named, arguments)).encode()).hexdigest()}.iso"
        with suppress(FileNotFoundError):
            return path.open("rb")
        with self._lock:
            try:
                if not path.exists():
                    self._make(path, parts, arguments)
                return path.open("rb")
            except OSError as error:
                raise SetupError(f"Cannot make a virtual CD in {self._folder}: {error.strerror}.") from error

    def _make(self, path: Path, parts: dict[str, Row | Path], arguments: str) -> None:
        state_folder.create(self._folder)
        for old in self._folder.iterdir():
            with suppress(OSError):
                if old.stat().st_mtime < time.time() - _CACHED_FOR:
                    old.unlink()
        with ExitStack() as stack:
            files = {
                key: stack.enter_context(
                    each.open("rb") if isinstance(each, Path) else images.open_data(self._runtime, each)
                )
                for key, each in parts.items()
            }
            draft = stack.enter_context(tempfile.NamedTemporaryFile(dir=self._folder, delete=False))
            stack.callback(Path(draft.name).unlink, missing_ok=True)
            cds.write(draft.file, files, arguments)
            move_durably(Path(draft.name), path)


def _parts(conn: sa.Connection, conf: cfg.ConfigOpts, node: Row) -> dict[str, Row | Path]:
    """Both loaders go on it if they are at hand, since the boot mode is a guess until an inspection."""
    if keys := [key for key in scripts.PARTS.values() if "://" in str(node.driver_info.get(key))]:
        raise SetupError(f"driver_info.{keys[0]}: a virtual CD is made from images, not from a URL.")
    parts: dict[str, Row | Path] = {part: scripts.image(conn, conf, part, node) for part in scripts.PARTS}
    if bootloader := images.newest_active(conn, conf.conductor.bootloader):
        parts[cds.ESP] = bootloader
    for_bios = {cds.ISOLINUX: Path(conf.isolinux_bin), cds.LDLINUX: Path(conf.ldlinux_c32)}
    parts |= for_bios if all(path.is_file() for path in for_bios.values()) else {}
    if (uefi := bmc_access.boots_with_uefi(conf, node)) and not bootloader:
        raise SetupError(
            f"A virtual CD for UEFI needs the image {conf.conductor.bootloader}. Run 'rackwright ramdisk "
            "build', then 'rackwright ramdisk upload'."
        )
    if not uefi and cds.ISOLINUX not in parts:
        raise SetupError(
            f"A virtual CD for BIOS needs {conf.isolinux_bin} and {conf.ldlinux_c32}. Install the packages "
            "isolinux and syslinux-common."
        )
    return parts


def _base(runtime: Runtime) -> str:
    """Of the inspector service, which may be another process than this."""
    own = runtime.listening_on if runtime.is_all_in_one else None
    host, port = own or (runtime.conf.listen_address.strip("[]"), runtime.conf.listen_port)
    return dhcp_settings.base_url(runtime.conf, host, port)
