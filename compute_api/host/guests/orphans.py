"""Disks of guests that the server does not know. They are kept a while: it may have been restored."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from compute_api.host.guests.folders import Folder
from rackwright_common.atomic_files import move_durably
from rackwright_common.host import sysfs

_KEPT_SECONDS = 7 * 86400


def keep(state_dir: Path, folder: Folder) -> None:
    (orphans := state_dir / "orphans").mkdir(mode=0o700, exist_ok=True)
    os.utime(folder.path)
    move_durably(folder.path, orphans / f"{folder.server_uuid()}-{time.time_ns()}")


def expire(state_dir: Path) -> None:
    for path in sysfs.entries(state_dir / "orphans"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(path)
