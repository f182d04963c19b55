"""Keeps two runs that share a cache folder from overlapping."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from state_engine.errors import Refusal


@contextmanager
def run_lock(cachedir: Path, *, wait: bool) -> Iterator[None]:
    """The kernel drops the lock when its process ends, so a killed run leaves nothing to clean up."""
    try:
        cachedir.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(cachedir / "state.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise Refusal(f"The cachedir {cachedir} cannot be used: {error.strerror}.") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Refusal("Another state run is in progress. Add queue=True to wait for it.") from None
        yield
    finally:
        os.close(descriptor)
