"""Making a guest's disk, and sending it to the image store."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compute_api.goals import Goal
from compute_api.host.guests import config_drive, image_cache
from compute_api.host.guests.folders import Folder
from compute_api.host.guests.jobs import Job
from rackwright_common.atomic_files import move_durably, write_atomically
from rackwright_common.errors import RackwrightError
from rackwright_common.host.duty import Host
from rackwright_common.remote import RemoteError


class Disks:
    def __init__(self, host: Host) -> None:
        self._link, self.cache = host.link, image_cache.Cache(host.state_dir / "images", host.link)

    def make(self, job: Job, workload: Mapping[str, Any], folder: Folder) -> None:
        guest, terms = workload["guest"], workload["order"]["terms"]
        if guest["problem"]:
            raise RackwrightError(guest["problem"])
        write_atomically(folder.config_drive, config_drive.image_of(workload))
        for path in (folder.draft, folder.base):
            path.unlink(missing_ok=True)
        folder.draft.touch(mode=0o600)
        size, create = f"{guest['root_gb']}G", ("qemu-img", "create", "-f", "qcow2")
        if workload["order"]["goal"] == Goal.RECEIVE:
            job.command(*create, folder.draft, size)
        elif "staged" in terms or "copy_of" in terms:
            self._take_over(job, terms, folder)
            job.command("qemu-img", "resize", "-f", "qcow2", folder.draft, size)
        else:
            self.cache.link(job, guest["image"], folder.base)
            job.command(
                *create, "-u", "-b", folder.base.name, "-F", guest["image"]["format"], folder.draft, size
            )
        _sync(folder.draft)
        move_durably(folder.draft, folder.disk)

    def export(self, job: Job, folder: Folder) -> None:
        """Flattened, so that it needs no image: that may have been deleted."""

        def upload() -> None:
            with folder.draft.open("rb") as file:
                self._link.upload("compute", f"/agent/stays/{job.stay}/disk", file)

        try:
            folder.draft.touch(mode=0o600)
            job.command("qemu-img", "convert", "-f", "qcow2", "-O", "qcow2", folder.disk, folder.draft)
            job.insist(upload)
        except RemoteError as error:
            if error.status != 409:  # An earlier try was stored, and its answer lost.
                raise
        finally:
            folder.draft.unlink(missing_ok=True)

    def _take_over(self, job: Job, terms: Mapping[str, Any], folder: Folder) -> None:
        if "staged" in terms:
            wanted = {"sha512": terms.get("staged_sha512"), "format": "qcow2"}
            image_cache.download(job, self._link, f"/agent/stays/{job.stay}/disk", wanted, folder.draft)
            return
        old = Folder(folder.path.with_name(terms["copy_of"]))
        if old.base.exists():
            folder.base.hardlink_to(old.base)
        for source, target in (
            (old.disk, folder.draft),
            (old.nvram, folder.nvram),
            (old.console, folder.console),
        ):
            if source == old.disk or source.exists():
                job.command("cp", "--reflink=auto", "--", source, target)


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
