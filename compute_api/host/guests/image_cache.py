"""Images on a host, by checksum. Guests hold hard links to them, so one with a single link is unused."""

import hashlib
import os
import shutil
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compute_api import disk_headers
from compute_api.host.guests.jobs import Job
from rackwright_common.atomic_files import move_durably
from rackwright_common.errors import Invalid, RackwrightError
from rackwright_common.host import sysfs
from rackwright_common.host.link import Link

_KEPT_SECONDS = 86400


class Cache:
    def __init__(self, folder: Path, link: Link) -> None:
        self._folder, self._link = folder, link
        self._locks: dict[str, threading.Lock] = {}

    def link(self, job: Job, image: Mapping[str, Any], target: Path) -> None:
        """Guests that need one image at the same time share one download."""
        path, lock = self._folder / image["sha512"], self._lock(image["sha512"])
        while not lock.acquire(timeout=0.25):
            job.pause()
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            if not path.exists() or path.stat().st_size != image["size"]:
                self.trim(everything=shutil.disk_usage(self._folder).free < 2 * image["size"])
                draft = path.with_suffix(".part")
                download(job, self._link, f"/agent/stays/{job.stay}/image", image, draft)
                move_durably(draft, path)
            target.hardlink_to(path)
        finally:
            lock.release()

    def trim(self, *, everything: bool = False) -> None:
        """Of those that no guest uses. Removing a link sets the ctime."""
        for path in sysfs.entries(self._folder):
            if (lock := self._lock(path.stem)).acquire(blocking=False):
                try:
                    found = path.stat()
                    if found.st_nlink == 1 and (everything or found.st_ctime < time.time() - _KEPT_SECONDS):
                        path.unlink()
                except FileNotFoundError:
                    pass
                finally:
                    lock.release()

    def _lock(self, sha512: str) -> threading.Lock:
        return self._locks.setdefault(sha512, threading.Lock())


def download(job: Job, link: Link, url_path: str, wanted: Mapping[str, Any], target: Path) -> None:
    """The header is checked here too, because a staged disk comes from another host."""

    def fetch() -> None:
        digest = hashlib.sha512()
        with target.open("w+b") as file:
            os.fchmod(file.fileno(), 0o600)
            for chunk in link.download("compute", url_path):
                job.pause()
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != wanted["sha512"]:
                raise RackwrightError("what came from the image store does not match its SHA-512.")
            file.seek(0)
            try:
                disk_headers.read(file, wanted["format"])
            except Invalid as error:
                raise RackwrightError(f"its disk is refused: {error.message}") from None
            os.fsync(file.fileno())

    try:
        job.insist(fetch)
    except BaseException:
        target.unlink(missing_ok=True)
        raise
