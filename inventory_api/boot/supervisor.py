"""Keeping dnsmasq and the MAC filter in step with the database."""

import fcntl
import hashlib
import logging
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from oslo_config import cfg

from inventory_api import nodes
from inventory_api.boot import admission, dhcp_settings, dnsmasq, nftables
from inventory_api.boot.admission import Admission
from rackwright_common import state_folder, ticker
from rackwright_common.errors import SetupError
from rackwright_common.runtime import Runtime
from rackwright_common.singletons import Singleton

LOG = logging.getLogger(__name__)

_EVERYONE = Admission(True, frozenset())
_REST = 0.25  # A burst of callbacks is one change, not a thousand.


def start(runtime: Runtime) -> None:
    conf = runtime.conf
    interface = conf.firewall.dnsmasq_interface
    if conf.dnsmasq.subnet and not interface:
        raise SetupError("[dnsmasq] subnet needs [firewall] dnsmasq_interface: the interface to serve it on.")
    if interface and (conf.dnsmasq.subnet or uses_nftables(runtime) or _folder(runtime).exists()):
        supervisor = _Supervisor(runtime, interface)
        runtime.on_close(supervisor.close)
        supervisor.align()
        ticker.repeat(runtime, nodes.BOOT_SIGNAL, conf.pxe_filter.sync_period, supervisor.align_and_rest)


def lease_name(conf: cfg.ConfigOpts) -> str:
    subnets = " ".join(sorted(str(each.network) for each in conf.dnsmasq.subnet))
    return f"dhcp-{hashlib.sha256(subnets.encode()).hexdigest()[:12]}"


def uses_nftables(runtime: Runtime) -> bool:
    return runtime.conf.pxe_filter.driver in ("nftables", "iptables")


def _folder(runtime: Runtime) -> Path:
    """dnsmasq drops root, and could then not enter the state folder."""
    if os.geteuid() != 0:
        return runtime.state_path / "dnsmasq"
    return Path(f"/run/rackwright-{hashlib.sha256(bytes(runtime.state_path.absolute())).hexdigest()[:12]}")


class _Supervisor:
    """On each machine one copy keeps the filter. Of all machines with the same subnets, one has DHCP."""

    def __init__(self, runtime: Runtime, interface: str) -> None:
        self._runtime, self._interface, self._folder = runtime, interface, _folder(runtime)
        state_folder.create(self._folder)
        self._folder.chmod(0o755)
        self._lock, self._in_charge = (self._folder / "lock").open("a"), False
        self._filtered = self._folder / "nftables"  # It exists while our table may.
        self._dnsmasq: dnsmasq.Dnsmasq | None = None
        self._lease: Singleton | None = None
        self._serving = threading.Lock()

    def align(self) -> None:
        conf = self._runtime.conf
        if not (self._in_charge or self._take_charge()):
            return
        with self._runtime.db.read() as conn:
            admitted = admission.current(conn, conf)
        if uses_nftables(self._runtime):  # Every time, since a firewall's reload flushes all tables.
            self._filtered.touch()
            nftables.enforce(self._interface, admitted)
        if self._dnsmasq and self._lease:
            try:
                with self._serving:
                    if self._lease.is_held:
                        self._dnsmasq.serve(admitted if conf.pxe_filter.driver == "dnsmasq" else _EVERYONE)
            except (SetupError, OSError):
                self._lease.stand_back()
                raise

    def align_and_rest(self) -> None:
        self.align()
        time.sleep(_REST)

    def close(self) -> None:
        with self._lock:
            if self._dnsmasq:
                self._dnsmasq.stop()
            if self._in_charge:
                self._remove_filter()

    def _take_charge(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        conf, listening_on = self._runtime.conf, self._runtime.listening_on
        dnsmasq.end_orphan(self._folder)
        if not uses_nftables(self._runtime):
            self._remove_filter()
        if conf.dnsmasq.subnet and listening_on:
            self._dnsmasq = dnsmasq.Dnsmasq(conf, dhcp_settings.base_url(conf, *listening_on), self._folder)
            holder = f"{socket.gethostname()}:{self._folder}"  # The file lock lets only one process be that.
            self._lease = Singleton(self._runtime, lease_name(conf), holder, self._follow_lease)
            if not self._lease.is_held:
                LOG.info("Another machine serves DHCP. This one stands by.")
        self._in_charge = True
        return True

    def _follow_lease(self) -> None:
        if self._lease and self._lease.is_held:
            LOG.info("This machine now serves DHCP.")
            self._runtime.bus.signal({nodes.BOOT_SIGNAL})
            return
        with self._serving:
            if self._dnsmasq:
                self._dnsmasq.stop()

    def _remove_filter(self) -> None:
        if self._filtered.exists():
            with suppress(SetupError):  # Then it could not be set either.
                nftables.remove(self._interface)
            self._filtered.unlink()
