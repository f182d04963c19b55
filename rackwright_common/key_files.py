"""The file of keys that secrets are encrypted with. It has one a line, and the first is the one in use."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cryptography.fernet import Fernet

from rackwright_common import state_folder
from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_text

NAME = "secret.key"
RETIRED = "secret.key.retired"  # Nothing is opened with these, but old backups need them.
_NEXT = "next"


class Key(NamedTuple):
    secret: str
    is_next: bool = False  # It waits until every machine has it.

    @classmethod
    def new(cls, *, is_next: bool = False) -> "Key":
        return cls(Fernet.generate_key().decode(), is_next)

    @property
    def id(self) -> str:
        return hashlib.sha256(self.secret.encode()).hexdigest()[:8]


def read(path: Path) -> list[Key]:
    """Empty if there is no file."""
    return parse(read_text(path), str(path)) if path.exists() else []


def parse(text: str, origin: str) -> list[Key]:
    lines = [words for line in text.splitlines() if (words := line.split())]
    try:
        for words in lines:
            Fernet(words[0])
    except ValueError:
        raise SetupError(f"The key file {origin} is damaged. Restore it from a backup.") from None
    return [Key(words[0], words[1:] == [_NEXT]) for words in lines]


def spelled(keys: Sequence[Key]) -> str:
    return "".join(f"{key.secret} {_NEXT}\n" if key.is_next else f"{key.secret}\n" for key in keys)


def write(path: Path, keys: Sequence[Key]) -> None:
    """Services may be reading it, so even root's copy belongs to the folder's owner from the start."""
    try:
        folder = path.parent.stat()
        write_atomically(path, spelled(keys), owner=None if os.geteuid() else (folder.st_uid, folder.st_gid))
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from error


def ensure(path: Path) -> list[Key]:
    if not (keys := read(path)):
        with locked(path):  # Or two processes could each make the first key.
            if not (keys := read(path)):
                write(path, keys := [Key.new()])
    return keys


@contextmanager
def locked(path: Path) -> Iterator[None]:
    state_folder.create(path.parent)
    with state_folder.locked(path.with_suffix(".lock")):
        yield
