"""The agent's duty towards the compute service: hold exactly what is wanted, and say so."""

import time
from typing import Any
from urllib.parse import quote

from compute_api.host.guests.driver import GuestDriver
from compute_api.host.lease import LeaseDriver
from rackwright_common.atomic_files import write_atomically
from rackwright_common.host.duty import Duty, Host, accept_version
from rackwright_common.text_files import read_text

_PATH = "/agent/workloads"
_FETCH_INTERVAL = 60.0  # So that a lease file that was removed by hand comes back.
_GUEST_INTERVAL = 5.0  # A guest can stop by itself.


class Workloads(Duty):
    on_work = True
    interval = _FETCH_INTERVAL

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._leases, self._guests = LeaseDriver(host), GuestDriver(host, self.due.set)
        self._version_file = host.state_dir / "workloads.version"
        self._digest_file = host.state_dir / "workloads.digest"
        self._digest = read_text(self._digest_file).strip() if self._digest_file.exists() else ""
        self._desired: Any = None
        self._fetch_at = 0.0
        self._confirmed: object = None

    def hear_of_work(self) -> None:
        self._fetch_at = 0.0

    def interrupt(self) -> None:
        self._guests.interrupt()

    def run(self) -> None:
        if self.interval == _FETCH_INTERVAL or time.monotonic() >= self._fetch_at:
            self._fetch()
        desired = self._desired
        own = [each for each in desired["workloads"] if each["guest"]]
        guests = self._guests.follow(own, desired["building"], desired["withdrawn"])
        leases = self._leases.follow(
            [each for each in desired["workloads"] if not each["guest"]], desired["building"]
        )
        report = {"version": desired["version"], "held": leases | guests.held}
        if guests.held or guests.busy:
            report |= {"busy": guests.busy, "guests": guests.seen}
        self.interval = _GUEST_INTERVAL if self.host.libvirt_uri or "guests" in report else _FETCH_INTERVAL
        if report != self._confirmed:
            self._confirmed = None  # If the reply is lost, there is no telling what the server has.
            self.host.link.call("compute", "PUT", _PATH, report)
            self._confirmed = report
        self._guests.send_consoles()

    def _fetch(self) -> None:
        self._fetch_at = time.monotonic() + _FETCH_INTERVAL
        try:
            desired = self.host.link.call("compute", "GET", f"{_PATH}?digest={quote(self._digest)}")
            accept_version(self._version_file, desired["version"])
            if desired["digest"] != self._digest:
                write_atomically(self._digest_file, desired["digest"])
                self._digest = desired["digest"]
        except BaseException:
            self._fetch_at = 0.0
            raise
        self._desired = desired
