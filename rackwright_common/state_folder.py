"""The folder in which a server or an agent keeps its files."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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


@contextmanager
def held_alone(folder: Path, holder: str) -> Iterator[None]:
    """Keep a second `holder` out of the folder. The kernel drops the lock however the process ends."""
    try:
        file = (folder / f"{holder}.lock").open("a")
    except OSError as error:
        raise SetupError(f"Cannot write in the state folder {folder}: {error.strerror}.") from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"Another 'rackwright {holder}' is using {folder}.") from None
        yield
