"""Keeps two runs from overlapping."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from state_engine.errors import Refusal


@contextmanager
def run_lock(path: Path, *, wait: bool) -> Iterator[None]:
    """The kernel drops the lock when its process ends, so a killed run leaves nothing to clean up."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise Refusal(f"The lock file {path} cannot be used: {error.strerror}.") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            holder = os.read(descriptor, 20).decode(errors="replace").strip()
            raise Refusal(
                f"Another state run is in progress{f', as process {holder}' if holder.isdecimal() else ''}."
                " Add queue=True to wait for it."
            ) from None
        os.pwrite(descriptor, f"{os.getpid():<20}".encode(), 0)
        yield
    finally:
        os.close(descriptor)
