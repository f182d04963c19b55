"""Deciding what each guest needs, and running that beside the duty, one job at a time for each server."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from compute_api.goals import RUNNING, Goal
from compute_api.host.guests import orphans
from compute_api.host.guests.addresses import Addresses
from compute_api.host.guests.folders import Folder, Outcome
from compute_api.host.guests.hypervisor import Domain, Hypervisor, Unreachable
from compute_api.host.guests.jobs import Cancelled, Job
from compute_api.host.guests.orders import Orders
from rackwright_common.errors import RackwrightError
from rackwright_common.host import sysfs
from rackwright_common.host.duty import Host
from rackwright_common.remote import RemoteError

LOG = logging.getLogger(__name__)

Workload = Mapping[str, Any]


class Status(NamedTuple):
    """By stay, as the server takes it."""

    held: dict[str, str | None]
    busy: list[str]
    seen: dict[str, dict[str, Any]]


class GuestDriver:
    def __init__(self, host: Host, wake: Callable[[], None]) -> None:
        self._host, self._wake, self._root = host, wake, host.state_dir / "guests"
        self._boot_id = sysfs.boot_id(host.sysfs)
        self._hypervisor = Hypervisor(host.libvirt_uri, self._root)
        self._orders, self._addresses = Orders(host, self._hypervisor), Addresses(wake)
        self._jobs: dict[str, Job] = {}  # By server.
        self._wanted: dict[str, Workload] = {}
        self._consoles_sent: dict[str, int] = {}
        self._is_stopping = False

    def follow(
        self, workloads: Sequence[Workload], building: Collection[str], withdrawn: Collection[str]
    ) -> Status:
        self._wanted = wanted = {each["stay"]: each for each in workloads}
        # Before anything is looked at, so that what a job did is never half seen.
        self._jobs = {server: job for server, job in self._jobs.items() if not job.has_ended}
        at_work = {job.stay for job in self._jobs.values()}
        for job in self._jobs.values():
            if job.version != (wanted[job.stay]["order"]["version"] if job.stay in wanted else None):
                job.cancel()
        domains = self._domains()
        self._host.libvirt_is_away.set(domains is None)
        strays = {
            path.name: Folder(path).server_uuid() for path in sysfs.entries(self._root, r"[0-9a-f-]{36}")
        }
        strays |= {stay: domain.uuid for stay, domain in (domains or {}).items()}
        status = Status({}, sorted((strays.keys() | at_work) - wanted.keys()), {})
        for stay in status.busy:
            remove = partial(self._orders.remove, self._folder(stay), is_withdrawn=stay in withdrawn)
            self._begin(Job(stay, strays.get(stay) or "", None), remove)
        orphans.expire(self._host.state_dir)
        # Of a server's two stays, one must stop before the other starts.
        for stay, workload in sorted(wanted.items(), key=lambda each: each[1]["order"]["goal"] in RUNNING):
            outcome = None if stay in at_work else self._outcome(workload)
            if outcome:
                status.held[stay] = outcome.error
                if domains is not None:
                    status.seen[stay] = self._sighting(workload, domains.get(stay))
            else:
                status.busy.append(stay)
                job = Job(stay, workload["uuid"], workload["order"]["version"])
                self._begin(job, partial(self._obey, workload, is_new=stay in building))
        self._addresses.ask(
            {stay: domain for stay, domain in (domains or {}).items() if _uses_dhcp(wanted.get(stay))}
        )
        return status

    def send_consoles(self) -> None:
        self._consoles_sent = {
            stay: asked for stay, asked in self._consoles_sent.items() if stay in self._wanted
        }
        for stay, workload in self._wanted.items():
            if (asked := workload["guest"]["console_asked"]) not in (None, self._consoles_sent.get(stay)):
                body = {"asked": asked, "text": self._folder(stay).console_tail()}
                try:
                    self._host.link.call("compute", "PUT", f"/agent/stays/{stay}/console", body)
                except RemoteError as error:
                    if error.status != 404:
                        raise
                self._consoles_sent[stay] = asked

    def interrupt(self) -> None:
        """Guests keep running, and the next agent takes up what was unfinished."""
        self._is_stopping = True
        for job in list(self._jobs.values()):
            job.cancel(is_shutdown=True)

    def _folder(self, stay: str) -> Folder:
        return Folder(self._root / stay)

    def _domains(self) -> dict[str, Domain] | None:
        """None if there is no telling."""
        if not (self._host.libvirt_uri or self._wanted):
            return {}
        try:
            return self._hypervisor.domains()
        except Unreachable:
            return None

    def _outcome(self, workload: Workload) -> Outcome | None:
        """None if there is work to do: its order is new, or the host has rebooted under it."""
        outcome, order = self._folder(workload["stay"]).outcome(), workload["order"]
        if outcome is None or outcome.version != order["version"]:
            return None
        return (
            None
            if order["goal"] in RUNNING and not outcome.error and outcome.boot_id != self._boot_id
            else outcome
        )

    def _sighting(self, workload: Workload, domain: Domain | None) -> dict[str, Any]:
        """A paused guest is not to be stopped. But only one that runs has survived a live migration."""
        stay, is_expected = workload["stay"], workload["order"]["goal"] == Goal.RECEIVE
        is_running = bool(domain and (domain.is_running or not is_expected))
        return {
            "running": is_running,
            "addresses": self._addresses.of(stay),
            "folder": str(self._root / stay),
        }

    def _begin(self, job: Job, work: Callable[[Job], None]) -> None:
        if job.server_uuid not in self._jobs and not self._is_stopping:
            self._jobs[job.server_uuid] = job
            threading.Thread(target=job.run, args=(work, self._wake), daemon=True).start()

    def _obey(self, workload: Workload, job: Job, *, is_new: bool) -> None:
        folder, order, error = self._folder(workload["stay"]), workload["order"], None
        folder.create(workload["uuid"])
        try:
            self._orders.obey(job, workload, folder, is_new=is_new)
        except Cancelled:
            raise
        except (RackwrightError, OSError) as failure:
            if (
                isinstance(failure, Unreachable)
                and (earlier := folder.outcome())
                and earlier.version == order["version"]
            ):
                raise  # The host is booting, and nobody waits for an answer.
            error = str(failure)[:1000]
        except Exception as failure:
            LOG.exception("The guest driver failed.")
            error = f"the agent failed: {failure!r}"[:1000]
        LOG.log(
            logging.WARNING if error else logging.INFO,
            "Guest %s: %s: %s",
            workload["uuid"],
            order["goal"],
            error or "done",
        )
        folder.record(Outcome(order["version"], self._boot_id, error))


def _uses_dhcp(workload: Workload | None) -> bool:
    nic = workload["guest"]["nic"] if workload else None
    return bool(nic and not nic["address"])
