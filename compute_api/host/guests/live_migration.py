"""Sending a running guest, disk and all. If the outcome is in doubt, the target is asked."""

import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from compute_api.host.guests import domain_xml
from compute_api.host.guests.folders import Folder
from compute_api.host.guests.hypervisor import Domain, Unreachable, calling
from compute_api.host.guests.jobs import Cancelled, Job
from rackwright_common import daemon_threads
from rackwright_common.errors import RackwrightError

LOG = logging.getLogger(__name__)

Look = Callable[[], Domain | None]
_TOO_SLOW = "it did not finish within [libvirt] transfer_timeout."


def send(job: Job, look: Look, server_uuid: str, folder: Folder, terms: Mapping[str, Any]) -> None:
    """It fails only if the target is known not to be running the guest."""
    failure = "the guest stopped before it had been migrated."
    is_late = False
    while not job.wait_for(lambda: not _is_migrating(_seen(job, look)), 1 if is_late else terms["timeout"]):
        failure, is_late = _TOO_SLOW, True  # An earlier agent began it.
        _try_to_abort(_seen(job, look))
    if (domain := _seen(job, look)) and not (domain.is_arriving or is_late):
        try:
            _migrate(job, domain, folder, terms)
            return
        except RackwrightError as error:
            failure = error.message
    while (domain := _seen(job, look)) is None or domain.is_arriving:
        if (is_there := _runs_at(terms["uri"], server_uuid)) is None:
            job.pause(2)
        elif is_there:
            return
        elif domain:
            with calling():
                domain.handle.resume()
        else:
            break
    raise RackwrightError(failure)


def _seen(job: Job, look: Look) -> Domain | None:
    while True:
        with suppress(Unreachable):
            return look()
        job.pause(1)


def _is_migrating(domain: Domain | None) -> bool:
    with suppress(RackwrightError), calling() as libvirt:
        return bool(domain and domain.handle.jobInfo()[0] != libvirt.VIR_DOMAIN_JOB_NONE)
    return False


def _migrate(job: Job, domain: Domain, folder: Folder, terms: Mapping[str, Any]) -> None:
    def migrate() -> None:
        with calling() as libvirt:
            xml = domain.handle.XMLDesc(libvirt.VIR_DOMAIN_XML_MIGRATABLE | libvirt.VIR_DOMAIN_XML_SECURE)
            moved = domain_xml.relocated(xml, folder.path, Path(terms["folder"]))
            names = "LIVE", "PEER2PEER", "NON_SHARED_DISK", "AUTO_CONVERGE", "ABORT_ON_ERROR"
            flags = sum(getattr(libvirt, f"VIR_MIGRATE_{name}") for name in names)
            domain.handle.migrateToURI3(terms["uri"], {"destination_xml": moved}, flags)

    result = daemon_threads.start(migrate, "live-migration")
    try:
        if job.wait_for(result.done, terms["timeout"]):
            return result.result()
    except Cancelled:
        if not job.is_shutdown:
            _abort(domain, result)
        raise
    _abort(domain, result)
    if result.exception():
        raise RackwrightError(_TOO_SLOW)
    return None


def _abort(domain: Domain, result: Future[None]) -> None:
    while not result.done():
        _try_to_abort(domain)
        time.sleep(0.5)


def _try_to_abort(domain: Domain | None) -> None:
    with suppress(RackwrightError), calling():
        if domain:
            domain.handle.abortJob()


def _runs_at(uri: str, server_uuid: str) -> bool | None:
    """None if there is no telling yet."""
    try:
        with calling() as libvirt, libvirt.open(uri) as there:
            states = [each.state()[0] for each in there.listAllDomains() if each.UUIDString() == server_uuid]
            return None if libvirt.VIR_DOMAIN_PAUSED in states else libvirt.VIR_DOMAIN_RUNNING in states
    except RackwrightError as error:
        LOG.warning("Cannot ask %s whether it runs %s. %s", uri, server_uuid, error.message)
        return None
