"""libvirt. Domains are transient, so a host that boots starts no guest until the server says that it should.

A domain is ours if its disk is in our folder. No other is touched.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from defusedxml import ElementTree

from rackwright_common.errors import RackwrightError

LOG = logging.getLogger(__name__)

NAME_PREFIX = "rackwright-"


class Unreachable(RackwrightError):
    pass


class Domain(NamedTuple):
    uuid: str
    handle: Any
    is_running: bool  # Or else paused.
    is_arriving: bool  # A live migration has yet to hand it over.
    has_agent: bool
    mac: str | None


@contextmanager
def calling() -> Iterator[Any]:
    """Yields the libvirt module, and gives its errors our type."""
    import libvirt

    try:
        yield libvirt
    except libvirt.libvirtError as error:
        raise RackwrightError(f"libvirt: {' '.join(str(error).split())}") from None


class Hypervisor:
    def __init__(self, uri: str | None, root: Path) -> None:
        self._uri, self._root = uri, root
        self._lock = threading.Lock()
        self._connection: Any = None
        self._complaint: str | None = None

    def domains(self, server_uuid: str = "") -> dict[str, Domain]:
        """By stay. Raises Unreachable."""
        if self._uri is None:
            raise Unreachable("its agent runs without --libvirt.")
        try:
            with self._lock, calling() as libvirt:
                try:
                    handles = self._connected(libvirt).listAllDomains(libvirt.VIR_CONNECT_LIST_DOMAINS_ACTIVE)
                except libvirt.libvirtError:  # The daemon may have restarted.
                    self._connection = None
                    handles = self._connected(libvirt).listAllDomains(libvirt.VIR_CONNECT_LIST_DOMAINS_ACTIVE)
                found = [
                    self._read(libvirt, each)
                    for each in handles
                    if each.name().startswith(NAME_PREFIX + server_uuid)
                ]
        except RackwrightError as error:
            if error.message != self._complaint:
                LOG.warning("Guests cannot be seen. %s", error.message)
            self._complaint = error.message
            raise Unreachable(error.message) from None
        self._complaint = None
        return dict(filter(None, found))

    def start(self, xml: str) -> None:
        with calling() as libvirt:
            with self._lock:
                connection = self._connected(libvirt)
            connection.createXML(xml)

    def _connected(self, libvirt: Any) -> Any:
        if self._connection is None:
            libvirt.registerErrorHandler(lambda *_: None, None)  # Or each error is printed as well as raised.
            self._connection = libvirt.open(self._uri)
        return self._connection

    def _read(self, libvirt: Any, handle: Any) -> tuple[str, Domain] | None:
        try:
            tree, (state, reason) = ElementTree.fromstring(handle.XMLDesc()), handle.state()
        except libvirt.libvirtError as error:
            if error.get_error_code() == libvirt.VIR_ERR_NO_DOMAIN:
                return None
            raise
        disk, mac = tree.find("devices/disk/source[@file]"), tree.find("devices/interface/mac")
        if disk is None or state == libvirt.VIR_DOMAIN_SHUTOFF:
            return None
        if (folder := Path(disk.get("file")).parent).parent.resolve() != self._root.resolve():
            return None
        is_paused = state == libvirt.VIR_DOMAIN_PAUSED
        return folder.name, Domain(
            handle.UUIDString(),
            handle,
            state == libvirt.VIR_DOMAIN_RUNNING,
            is_paused
            and reason in (libvirt.VIR_DOMAIN_PAUSED_MIGRATION, libvirt.VIR_DOMAIN_PAUSED_STARTING_UP),
            tree.find("devices/channel/target[@state='connected']") is not None,
            None if mac is None else mac.get("address"),
        )
