"""Image data in the database, so that every copy of every service has it. Each machine keeps a cache."""

import functools
import io
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import sqlalchemy as sa

from inventory_api.tables import image_chunks, images
from rackwright_common.atomic_files import write_atomically
from rackwright_common.db import clock, faults
from rackwright_common.db.columns import Row
from rackwright_common.db.database import Database
from rackwright_common.db.writes import put
from rackwright_common.errors import Unavailable
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Reconciler, Run
from rackwright_common.runtime import Runtime

SIZE = 2 * 2**20  # Stored data depends on it. MariaDB takes 16 MiB a statement, and escaping can double it.
_SWEEP = "image.sweep"
_ABANDONED_AFTER = 3600
_DELETED_AT_ONCE = 32
_CACHED_FOR, _LEAST_FREE = 7 * 86400, 0.2


def store(db: Database, parts: Iterable[bytes]) -> str:
    """Returns the id for an image to take. Data that none has taken an hour after its end is swept away."""
    data_id = str(uuid.uuid4())
    for number, content in enumerate(_cut(parts)):
        faults.retried(functools.partial(_write, db, data_id, number, content))
    return data_id


def _write(db: Database, data_id: str, number: int, content: bytes) -> None:
    with db.write() as conn:
        row = {"data_id": data_id, "number": number, "written_at": clock.now(conn), "content": content}
        put(conn, image_chunks, row)
        if number == 0:
            tasks.wake(conn, _SWEEP, data_id, after=_ABANDONED_AFTER)


def _cut(parts: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for part in parts:
        held += part
        while len(held) >= SIZE:
            yield bytes(held[:SIZE])
            del held[:SIZE]
    if held:
        yield bytes(held)


def discard(conn: sa.Connection, data_id: str) -> None:
    """A little at a time and later, so that deleting a terabyte holds up nobody."""
    conn.execute(image_chunks.delete().filter_by(data_id=data_id, number=0))
    tasks.wake(conn, _SWEEP, data_id)


def _sweep(run: Run) -> Outcome:
    own, number = image_chunks.c.data_id == run.subject, image_chunks.c.number
    with run.write() as conn:
        if conn.scalar(sa.select(images.c.id).filter_by(data_id=run.subject)):
            return Done()
        ends = sa.select(sa.func.min(number), sa.func.max(image_chunks.c.written_at)).where(own)
        first, written_at = conn.execute(ends).one()
        if first is None:
            return Done()
        if first == 0 and (left := _ABANDONED_AFTER + clock.seconds_until(conn, written_at)) > 0:
            return Again(left)  # It is still being uploaded.
        conn.execute(image_chunks.delete().where(own, number < first + _DELETED_AT_ONCE))
    return Again()


RECONCILER = Reconciler(_SWEEP, _sweep)


def head(conn: sa.Connection, data_id: str, size: int) -> bytes:
    start = sa.select(sa.func.substr(image_chunks.c.content, 1, size)).filter_by(data_id=data_id, number=0)
    return bytes(conn.scalar(start) or b"")


def opened(runtime: Runtime, image: Row) -> BinaryIO:
    """A hidden image, such as a disk on its way to another host, is read once and so is not cached."""
    return io.BufferedReader(
        _Reader(runtime, image, None if image.os_hidden else _cache(runtime) / image.data_id)
    )


class _Reader(io.RawIOBase):
    def __init__(self, runtime: Runtime, image: Row, cache: Path | None) -> None:
        self._db, self._image, self._cache = runtime.db, image, cache
        self._position, self._held = 0, (-1, b"")
        if cache:
            with suppress(OSError):
                cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                os.utime(cache)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._image.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._image.size:
            return 0
        number, offset = divmod(self._position, SIZE)
        part = (
            self._cached(number, offset, len(buffer)) or self._fetched(number)[offset : offset + len(buffer)]
        )
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _cached(self, number: int, offset: int, most: int) -> bytes | None:
        if self._cache:
            with suppress(OSError), (self._cache / str(number)).open("rb", buffering=0) as file:
                self._held = -1, b""
                return os.pread(file.fileno(), most, offset)
        return None

    def _fetched(self, number: int) -> bytes:
        if self._held[0] != number:
            try:
                content = faults.retried(functools.partial(self._read, number))
            except faults.TRANSIENT_ERRORS as error:
                raise Unavailable(
                    f"Cannot read the image {self._image.uuid}: {faults.describe(error)}"
                ) from error
            if content is None:
                raise Unavailable(f"The image {self._image.uuid} was deleted while it was being read.")
            self._held = number, content
            with suppress(OSError):
                if self._cache and (disk := shutil.disk_usage(self._cache)).free > disk.total * _LEAST_FREE:
                    write_atomically(self._cache / str(number), content)
        return self._held[1]

    def _read(self, number: int) -> bytes | None:
        with self._db.read() as conn:
            query = sa.select(image_chunks.c.content).filter_by(data_id=self._image.data_id, number=number)
            content: bytes | None = conn.scalar(query)
        return content


def trim_cache(runtime: Runtime) -> None:
    """Of images that are gone, or have not been read here for a week."""
    if folders := list(_cache(runtime).glob("*")):
        with runtime.db.read() as conn:
            living = set(conn.scalars(sa.select(images.c.data_id)))
        for folder in folders:
            with suppress(OSError):
                if folder.name not in living or folder.stat().st_mtime < time.time() - _CACHED_FOR:
                    shutil.rmtree(folder)


def _cache(runtime: Runtime) -> Path:
    return runtime.state_path / "cache/images"
