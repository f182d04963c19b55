"""Images: a row each, and data. The built-in `lease` has neither."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api.image_data import chunks, files
from inventory_api.records import Records
from inventory_api.tables import images
from rackwright_common import events, ticker
from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.db.database import Database
from rackwright_common.errors import Conflict, Forbidden, NotFound, SetupError, TooLarge
from rackwright_common.http.models import as_uuid
from rackwright_common.runtime import Runtime

RECORDS = Records(images, "image")
QUEUED, ACTIVE = "queued", "active"


@dataclass(frozen=True)
class BuiltIn:
    id: str
    name: str
    description: str


LEASE = BuiltIn(
    "6c656173-6500-4000-8000-000000000000",
    "lease",
    "Holds CPUs, memory and devices on a host for your own launcher. No guest is started.",
)


def get(conn: sa.Connection, image_id: str, project: str | None = None, *, lock: bool = False) -> Row:
    """With a `project`, only its own and those that everyone may see."""
    query = sa.select(images).where(images.c.uuid == (as_uuid(image_id) or ""), _visible_to(project))
    if image := conn.execute(query.with_for_update() if lock else query).first():
        return image
    if as_uuid(image_id) == LEASE.id:
        raise Forbidden("The image lease is built in. It has no data and cannot be changed.")
    raise NotFound(f"No image found with ID {image_id}.")


def newest_active(conn: sa.Connection, ident: str) -> Row | None:
    """By id or name. Of several with one name, the last one made, so that an upload replaces a ramdisk."""
    query = sa.select(images).where(
        (images.c.uuid == ident) | (images.c.name == ident), images.c.status == ACTIVE
    )
    return conn.execute(query.order_by(images.c.id.desc()).limit(1)).first()


def names(conn: sa.Connection) -> list[str]:
    return list(filter(None, conn.scalars(sa.select(images.c.name).filter_by(status=ACTIVE))))


def with_data(conn: sa.Connection, sha512: str) -> Row | None:
    return conn.execute(sa.select(images).filter_by(os_hash_value=sha512, status=ACTIVE).limit(1)).first()


def active_with(conn: sa.Connection, key: str) -> list[Row]:
    """Those that have this property, newest first."""
    query = sa.select(images).filter_by(status=ACTIVE).order_by(images.c.id.desc())
    return [image for image in conn.execute(query) if key in image.properties]


def page(
    conn: sa.Connection,
    window: pages.Window,
    among: Mapping[str, list[Any]],
    tag: str | None,
    project: str | None,
) -> pages.Page:
    query = sa.select(images).where(_visible_to(project), *(images.c[key].in_(among[key]) for key in among))
    if tag is not None:
        tagged = [row.id for row in conn.execute(sa.select(images.c.id, images.c.tags)) if tag in row.tags]
        query = query.where(images.c.id.in_(tagged))
    return pages.fetch(conn, query, window, images.c.uuid)


def create(conn: sa.Connection, fields: Mapping[str, Any]) -> Row:
    if fields["uuid"] == LEASE.id or fields["name"] == LEASE.name:
        raise Conflict("The built-in image lease has this name or id.")
    image = RECORDS.insert(conn, {**fields, "status": QUEUED})
    events.record(conn, _subject(image), "created", "Created, with no data yet.")
    return image


def upload(runtime: Runtime, image_id: str, parts: Iterable[bytes], size: int | None) -> None:
    """The image stays queued until all its data is stored, so a broken upload can simply be repeated."""
    with runtime.db.read() as conn:
        image = _still_queued(get(conn, image_id))
    measured = _Measured(parts, runtime.conf.image.image_size_cap, size or 0)

    def activate(put_in_place: Callable[[], None] = lambda: None, data_id: str | None = None) -> None:
        with runtime.db.write() as conn:
            queued = _still_queued(get(conn, image.uuid, lock=True))
            put_in_place()
            RECORDS.update(conn, queued, measured.columns() | {"status": ACTIVE, "data_id": data_id})
            events.record(conn, _subject(queued), "uploaded", f"Stored {measured.size} bytes.")

    if are_stored_in_database(runtime.conf, runtime.db):
        activate(data_id=chunks.store(runtime.db, measured))
    else:
        with files.draft(files.path(runtime.state_path, image.uuid), measured) as put_in_place:
            activate(put_in_place)


class _Measured:
    def __init__(self, parts: Iterable[bytes], most: int, declared: int) -> None:
        self._parts, self._most, self.size = parts, most, 0
        algorithms = {"checksum": "md5", "os_hash_value": "sha512", "sha256": "sha256"}
        self._digests = {key: hashlib.new(name, usedforsecurity=False) for key, name in algorithms.items()}
        self._check(declared)

    def __iter__(self) -> Iterator[bytes]:
        for part in self._parts:
            self.size += len(part)
            self._check(self.size)
            for digest in self._digests.values():
                digest.update(part)
            yield part

    def columns(self) -> dict[str, Any]:
        return {"size": self.size} | {key: digest.hexdigest() for key, digest in self._digests.items()}

    def _check(self, size: int) -> None:
        if size > self._most:
            raise TooLarge(f"The image is larger than [image] image_size_cap, {self._most} bytes.")


def open_data(runtime: Runtime, image: Row) -> BinaryIO:
    runtime.part(keep_tidy)
    if image.data_id:
        return chunks.opened(runtime, image)
    return files.opened(files.path(runtime.state_path, image.uuid))


def head(conn: sa.Connection, state_path: Path, image: Row, size: int) -> bytes:
    if image.data_id:
        return chunks.head(conn, image.data_id, size)
    with files.opened(files.path(state_path, image.uuid)) as file:
        return file.read(size)


def delete(runtime: Runtime, image_id: str) -> None:
    with runtime.db.write() as conn:
        image = get(conn, image_id, lock=True)
        if image.protected:
            raise Forbidden(f"Image {image.uuid} is protected. Unset that first.")
        RECORDS.delete(conn, image)
        if image.data_id:
            chunks.discard(conn, image.data_id)
        events.record(conn, _subject(image), "deleted", "Deleted.")
    files.path(runtime.state_path, image.uuid).unlink(missing_ok=True)


def are_stored_in_database(conf: cfg.ConfigOpts, db: Database) -> bool:
    return bool(conf.image.store == "database" if conf.image.store else not db.is_sqlite)


def in_files(db: Database) -> list[Row]:
    with db.read() as conn:
        return list(conn.execute(sa.select(images).filter_by(status=ACTIVE, data_id=None)))


def move_into_database(db: Database, image: Row, path: Path) -> None:
    with files.opened(path) as file:
        measured = _Measured(iter(lambda: file.read(chunks.SIZE), b""), sys.maxsize, 0)
        data_id = chunks.store(db, measured)
    if measured.columns()["os_hash_value"] != image.os_hash_value:
        raise SetupError(f"{path} does not have the checksum of the image {image.name or image.uuid}.")
    with db.write() as conn:
        conn.execute(images.update().filter_by(id=image.id, data_id=None).values(data_id=data_id))


def keep_tidy(runtime: Runtime) -> None:
    """As a part of the runtime, in every process that reads or stores images."""

    def tidy() -> None:
        files.remove_leftovers(runtime.state_path)
        chunks.trim_cache(runtime)

    ticker.repeat(runtime, "image-cache", 600, tidy, at_once=True)


def _still_queued(image: Row) -> Row:
    if image.status != QUEUED:
        raise Conflict(f"Image {image.uuid} already has its data. Create another image.")
    return image


def _visible_to(project: str | None) -> sa.ColumnElement[bool]:
    if project is None:
        return sa.true()
    return images.c.visibility.in_(["public", "community"]) | (images.c.owner == project)


def _subject(image: Row) -> events.Subject:
    return events.Subject("image", image.uuid, image.name)
