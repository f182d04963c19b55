"""The folder in which a server or an agent keeps its files."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from rackwright_common.errors import SetupError


def default(name: str = "rackwright") -> Path:
    if os.geteuid() == 0:
        return Path("/var/lib") / name
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / name


def create(folder: Path, mode: int = 0o700) -> None:
    try:
        folder.mkdir(mode=mode, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot create the state folder {folder}: {error.strerror}.") from error


def _lock_file(path: Path) -> TextIO:
    try:
        return path.open("a")
    except OSError as error:
        raise SetupError(f"Cannot write in the state folder {path.parent}: {error.strerror}.") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other thread or process holds this lock file."""
    with _lock_file(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def hand_back(folder: Path) -> None:
    """What root has made in a service's folder must be the service's, or it could not read it."""
    if os.geteuid() != 0 or not folder.is_dir() or (owner := folder.stat()).st_uid == 0:
        return
    for _, folders, files, parent in os.fwalk(folder.resolve()):
        for name in (*folders, *files):
            with suppress(OSError):  # By descriptor, since the service could swap in a link to another file.
                handle = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
                try:
                    found = os.fstat(handle)
                    if found.st_uid == 0 and (stat.S_ISDIR(found.st_mode) or found.st_nlink == 1):
                        os.fchown(handle, owner.st_uid, owner.st_gid)
                finally:
                    os.close(handle)


@contextmanager
def held_alone(folder: Path, holder: str) -> Iterator[None]:
    """Keep a second `holder` out of the folder. The kernel drops the lock however the process ends."""
    with _lock_file(folder / f"{holder}.lock") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"Another 'rackwright {holder}' is using {folder}.") from None
        yield
