"""What this host has done about each job, kept on disk until the server has stored the result."""

import fcntl
import json
import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rackwright_common.atomic_files import write_atomically

_LAST_WORDS_SECONDS = 30


class Journal:
    """An entry holds what to report if the agent dies now, or null while nothing has been run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def path(self, name: str) -> Path:
        return self._folder / name

    def read(self, name: str, absent: Mapping[str, Any] | None = None) -> Mapping[str, Any] | None:
        try:
            entry: Mapping[str, Any] | None = json.loads(self.path(name).read_bytes())
        except FileNotFoundError:
            return absent
        return entry

    def write(self, name: str, entry: Mapping[str, Any] | None) -> None:
        write_atomically(self.path(name), json.dumps(entry))

    def remove(self, name: str) -> None:
        """Not durably: an entry that comes back is only sent again."""
        self.path(name).unlink(missing_ok=True)

    def keep_only(self, names: Collection[str], spare_drafts: bool) -> None:
        for entry in self._folder.iterdir():
            if entry.name not in names and not (spare_drafts and entry.name.startswith(".")):
                entry.unlink(missing_ok=True)

    @contextmanager
    def for_engine(self) -> Iterator[int]:
        """A descriptor that an engine holds for as long as it may write here."""
        with self._opened() as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield descriptor

    def wait_for_engines(self) -> None:
        """Those of an agent that was killed stop by themselves, and write what they had done."""
        give_up_at = time.monotonic() + _LAST_WORDS_SECONDS
        with self._opened() as descriptor:
            while time.monotonic() < give_up_at:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                time.sleep(0.05)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)
