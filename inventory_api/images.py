"""Images: a row each, and a file in the state folder. The built-in `lease` has neither."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import sqlalchemy as sa

from inventory_api.records import Records
from inventory_api.tables import images
from rackwright_common import events, state_folder
from rackwright_common.atomic_files import move_durably
from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Forbidden, NotFound, TooLarge, Unavailable
from rackwright_common.http.models import as_uuid
from rackwright_common.runtime import Runtime

RECORDS = Records(images, "image")
QUEUED, ACTIVE = "queued", "active"
_ABANDONED_AFTER = 3600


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


def upload(runtime: Runtime, image_id: str, chunks: Iterable[bytes], size: int | None) -> None:
    """The image stays queued until all its data is on disk, so a broken upload can simply be repeated."""
    with runtime.db.read() as conn:
        image = _still_queued(get(conn, image_id))
    folder, most = _folder(runtime), runtime.conf.image.image_size_cap
    too_large = TooLarge(f"The image is larger than [image] image_size_cap, {most} bytes.")
    if (size or 0) > most:
        raise too_large
    state_folder.create(folder)
    md5, sha512 = hashlib.md5(usedforsecurity=False), hashlib.sha512()
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".upload-") as drafts:
            with (draft := Path(drafts, "data")).open("wb") as file:
                for chunk in chunks:
                    if file.tell() + len(chunk) > most:
                        raise too_large
                    for take in (file.write, md5.update, sha512.update):
                        take(chunk)
                file.flush()
                os.fsync(file.fileno())
            found = {
                "size": draft.stat().st_size,
                "checksum": md5.hexdigest(),
                "os_hash_value": sha512.hexdigest(),
            }
            with runtime.db.write() as conn:
                image = _still_queued(get(conn, image.uuid, lock=True))
                move_durably(draft, folder / image.uuid)
                RECORDS.update(conn, image, found | {"status": ACTIVE})
                events.record(conn, _subject(image), "uploaded", f"Stored {found['size']} bytes.")
    except OSError as error:
        raise Unavailable(f"Cannot store the image in {folder}: {error.strerror}.") from error


def open_data(runtime: Runtime, image: Row) -> BinaryIO:
    try:
        return Path(_folder(runtime), image.uuid).open("rb")
    except OSError as error:
        raise Unavailable(
            f"Cannot read the image {image.uuid} in {_folder(runtime)}: {error.strerror}."
        ) from error


def delete(runtime: Runtime, image_id: str) -> None:
    with runtime.db.write() as conn:
        image = get(conn, image_id, lock=True)
        if image.protected:
            raise Forbidden(f"Image {image.uuid} is protected. Unset that first.")
        RECORDS.delete(conn, image)
        events.record(conn, _subject(image), "deleted", "Deleted.")
    (_folder(runtime) / image.uuid).unlink(missing_ok=True)


def remove_leftovers(runtime: Runtime) -> None:
    """Of uploads that a crash cut short."""
    for draft in _folder(runtime).glob(".upload-*/data"):
        if draft.stat().st_mtime < time.time() - _ABANDONED_AFTER:
            draft.unlink()
            draft.parent.rmdir()


def _still_queued(image: Row) -> Row:
    if image.status != QUEUED:
        raise Conflict(f"Image {image.uuid} already has its data. Create another image.")
    return image


def _visible_to(project: str | None) -> sa.ColumnElement[bool]:
    if project is None:
        return sa.true()
    return images.c.visibility.in_(["public", "community"]) | (images.c.owner == project)


def _folder(runtime: Runtime) -> Path:
    return runtime.state_path / "images"


def _subject(image: Row) -> events.Subject:
    return events.Subject("image", image.uuid, image.name)
