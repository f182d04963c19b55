"""Carrying out each goal. Every step looks before it acts, so an order can be begun again after a crash."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from compute_api.goals import RUNNING, Goal
from compute_api.host.guests import domain_xml, live_migration, orphans, passthrough
from compute_api.host.guests.disks import Disks
from compute_api.host.guests.folders import Folder
from compute_api.host.guests.hypervisor import Domain, Hypervisor, Unreachable, calling
from compute_api.host.guests.jobs import Job
from rackwright_common.errors import RackwrightError
from rackwright_common.host.duty import Host

_LIBVIRT_PATIENCE = 20.0  # Enough for the daemon to restart.
_BUTTON_INTERVAL = 10.0  # A guest that is still booting misses a press.


class Orders:
    def __init__(self, host: Host, hypervisor: Hypervisor) -> None:
        self._host, self._hypervisor, self._disks = host, hypervisor, Disks(host)

    def obey(self, job: Job, workload: Mapping[str, Any], folder: Folder, *, is_new: bool) -> None:
        goal, terms = workload["order"]["goal"], workload["order"]["terms"]
        if goal == Goal.SEND:
            live_migration.send(job, lambda: self._domain(job), workload["uuid"], folder, terms)
            return
        self._domain(job)  # Without libvirt, fail before a long download.
        if goal not in (Goal.RUN, Goal.RECEIVE):
            self._stop(job, 0 if goal == Goal.RESET else workload["guest"]["shutdown_timeout"])
        if goal == Goal.KEEP:
            return
        if not folder.disk.exists():
            if not is_new:  # A new one would look to its user like a guest that lost all its data.
                raise RackwrightError("its disk is no longer on the host.")
            self._disks.make(job, workload, folder)
        if goal == Goal.EXPORT:
            self._disks.export(job, folder)
        elif goal in RUNNING and not self._domain(job):
            passed = passthrough.prepared(job, self._host, workload)
            job.pause()
            self._hypervisor.start(domain_xml.of(workload, folder, passed))

    def remove(self, folder: Folder, job: Job, *, is_withdrawn: bool) -> None:
        try:
            self._stop(job, 0)
        except Unreachable:
            if folder.disk.exists():  # Or it was never started.
                raise
        if is_withdrawn or not folder.disk.exists():
            folder.remove()
        else:
            orphans.keep(self._host.state_dir, folder)
        self._disks.cache.trim()

    def _domain(self, job: Job) -> Domain | None:
        give_up_at = time.monotonic() + (_LIBVIRT_PATIENCE if self._host.libvirt_uri else 0)
        while True:
            try:
                return self._hypervisor.domains(job.server_uuid).get(job.stay)
            except Unreachable:
                if time.monotonic() >= give_up_at:
                    raise
            job.pause(1)

    def _stop(self, job: Job, patience: float) -> None:
        give_up_at = time.monotonic() + patience
        while (
            (domain := self._domain(job))
            and domain.is_running
            and (left := give_up_at - time.monotonic()) > 0
        ):
            with suppress(RackwrightError), calling() as libvirt:
                domain.handle.shutdownFlags(libvirt.VIR_DOMAIN_SHUTDOWN_ACPI_POWER_BTN)
            job.wait_for(lambda: not self._domain(job), min(left, _BUTTON_INTERVAL))
        if domain:
            try:
                with calling():
                    domain.handle.destroy()
            except RackwrightError:
                if self._domain(job):
                    raise
