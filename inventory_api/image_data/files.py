"""Image data as files in the state folder."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rackwright_common import state_folder
from rackwright_common.atomic_files import move_durably
from rackwright_common.errors import Unavailable

_ABANDONED_AFTER = 3600


def path(state_path: Path, image_uuid: str) -> Path:
    return state_path / "images" / image_uuid


@contextmanager
def draft(target: Path, parts: Iterable[bytes]) -> Iterator[Callable[[], None]]:
    """Write beside `target`, and give the function that puts the file in its place."""
    state_folder.create(target.parent)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".upload-") as drafts:
            with (written := Path(drafts, "data")).open("wb") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            yield lambda: move_durably(written, target)
    except OSError as error:
        raise Unavailable(f"Cannot store the image in {target.parent}: {error.strerror}.") from error


def opened(source: Path) -> BinaryIO:
    try:
        return source.open("rb")
    except OSError as error:
        raise Unavailable(
            f"Cannot read the image {source.name} in {source.parent}: {error.strerror}."
        ) from error


def remove_leftovers(state_path: Path) -> None:
    """Of uploads that a crash cut short."""
    for each in (state_path / "images").glob(".upload-*/data"):
        with suppress(FileNotFoundError):
            if each.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                each.unlink()
                each.parent.rmdir()
