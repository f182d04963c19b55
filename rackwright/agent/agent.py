"""Running the duties, and the one long poll that tells them when there is work."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from accel_agent.host import device_file
from accel_agent.host.duties import Devices
from compute_api.host import guests
from compute_api.host.duties import Workloads
from inspector.host.duties import InventoryReport
from rackwright.agent import membership
from rackwright_common import state_folder, systemd
from rackwright_common.auth import secret_values
from rackwright_common.errors import RackwrightError, SetupError
from rackwright_common.host.duty import Duty, Host
from rackwright_common.remote import RemoteError
from scheduler.host import hardware
from scheduler.host.duties import CapacityReport, Heartbeat
from state_api.host.duties import StateJobs

LOG = logging.getLogger(__name__)

DUTIES: tuple[type[Duty], ...] = (
    Heartbeat,
    CapacityReport,
    Devices,
    InventoryReport,
    Workloads,
    StateJobs,
)
_POLL_SECONDS = 45
_LONGEST_BACKOFF = 8.0  # Well within service_down_time, so that a host is back in time after an outage.
_STOP_WAIT = 8.0


def run(settings: membership.Settings, stop: threading.Event) -> None:
    """Until `stop` is set. Leases and guests stay in place when the agent stops."""
    _check(settings)
    state_folder.create(settings.state_dir, mode=0o755)  # Users' launchers read the leases in it.
    with state_folder.held_alone(settings.state_dir, "agent"), suppress(membership.Stopped):
        device_file.in_force(settings.device_file, settings.state_dir)
        threads: list[threading.Thread] = []
        # Ready before the server has answered, or a host's boot would wait for it.
        with systemd.supervised(lambda: stop.is_set() or all(each.is_alive() for each in threads)):
            _Agent(membership.establish(settings, stop), stop).run(threads)


def join(settings: membership.Settings, stop: threading.Event) -> None:
    """Join, or check that this host has, and start nothing."""
    _check(settings)
    state_folder.create(settings.state_dir, mode=0o755)
    with state_folder.held_alone(settings.state_dir, "join"), suppress(membership.Stopped):
        membership.establish(replace(settings, patience=membership.SHORT_PATIENCE), stop)


def _check(settings: membership.Settings) -> None:
    if not hardware.processor(settings.sysfs).count:
        raise SetupError(f"{settings.sysfs} is not a sysfs: it lists no CPUs under devices/system/cpu.")
    if settings.libvirt_uri:
        guests.require_tools()


class _Agent:
    def __init__(self, host: Host, stop: threading.Event) -> None:
        self._host, self._stop = host, stop
        self._duties = [make(host) for make in DUTIES]
        self._work_version = self._workload_version = -1
        self._revoked = False

    def run(self, started: list[threading.Thread]) -> None:
        threads = [_start(self._perform, duty) for duty in self._duties]
        started += [*threads, _start(self._poll)]
        self._stop.wait()
        for duty in self._duties:
            duty.interrupt()
            duty.due.set()
        self._host.survey.abandon()
        deadline = time.monotonic() + _STOP_WAIT
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        if self._revoked:
            raise membership.turned_away(secret_values.REVOKED, self._host.name)

    def _perform(self, duty: Duty) -> None:
        while not self._stop.is_set():
            self._until_it_works(type(duty).__name__, partial(self._host.survey.perform, duty))
            duty.due.wait(min(duty.interval, threading.TIMEOUT_MAX))
            duty.due.clear()
        duty.finish()

    def _poll(self) -> None:
        while not self._stop.is_set():
            self._until_it_works("Waiting for work", self._wait_for_work)

    def _wait_for_work(self) -> None:
        path = f"/agent/work?after={self._work_version}&wait={_POLL_SECONDS}"
        work = self._host.link.call("placement", "GET", path, timeout=_POLL_SECONDS + 15)
        if work["version"] != self._work_version:
            is_more_than_jobs = work["workloads"] != self._workload_version
            self._work_version, self._workload_version = work["version"], work["workloads"]
            for duty in self._duties:
                if duty.on_jobs or (duty.on_work and is_more_than_jobs):
                    duty.hear_of_work()
                    duty.due.set()

    def _until_it_works(self, name: str, action: Callable[[], None]) -> None:
        pause, last_failure = 0.25, None
        while not self._stop.is_set():
            try:
                action()
            except Exception as error:
                if isinstance(error, RemoteError) and membership.is_revocation(error):
                    self._revoked = True
                    self._stop.set()
                elif str(error) != last_failure and not self._stop.is_set():
                    expected = isinstance(error, RackwrightError | OSError)
                    LOG.warning(
                        "%s failed, and will be tried until it works: %s", name, error, exc_info=not expected
                    )
                last_failure = str(error)
            else:
                if last_failure:
                    LOG.info("%s works again.", name)
                return
            self._stop.wait(pause * random.uniform(0.5, 1))  # Or a whole fleet would come back in step.
            pause = min(pause * 2, _LONGEST_BACKOFF)


def _start(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
