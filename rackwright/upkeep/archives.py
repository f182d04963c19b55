"""A backup's file: a zip with every table as JSON lines, the image files, and a manifest to check them by."""

import hashlib
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import pydantic
import sqlalchemy as sa

from inventory_api.image_data import files
from rackwright_common import VERSION, key_files
from rackwright_common.atomic_files import move_durably
from rackwright_common.db import clock, dumps, schema
from rackwright_common.db.database import Database
from rackwright_common.errors import SetupError

FORMAT = 1
_MANIFEST = "manifest.json"


class Manifest(pydantic.BaseModel):
    format: int
    version: str
    revision: str
    created_at: datetime
    tables: dict[str, dumps.Tally]
    images: dict[Annotated[str, pydantic.Field(pattern=r"^[0-9a-f-]{36}$")], str]  # The SHA-512 of each file.
    lacking: list[str]  # The images whose files were not there.
    key_ids: list[str]
    has_keys: bool

    @property
    def rows(self) -> int:
        return sum(tally.rows for tally in self.tables.values())


class Archive:
    def __init__(self, path: Path, content: zipfile.ZipFile) -> None:
        self._path, self._zip = path, content
        text = content.read(_MANIFEST)
        if (found := pydantic.TypeAdapter(dict[str, object]).validate_json(text).get("format")) != FORMAT:
            raise SetupError(f"{path} has the format {found}, from a newer Rackwright. Upgrade Rackwright.")
        self.manifest = Manifest.model_validate_json(text)

    def lines(self, table: str) -> Iterator[bytes]:
        with self._zip.open(f"tables/{table}.jsonl") as file:
            yield from file

    def image(self, uuid: str) -> IO[bytes]:
        return self._zip.open(f"images/{uuid}")

    def keys(self) -> list[key_files.Key]:
        text = self._zip.read(key_files.NAME).decode() if self.manifest.has_keys else ""
        return key_files.parse(text, f"in {self._path}")

    def verify(self) -> None:
        found = {name: dumps.Tally.of(self.lines(name)) for name in self.manifest.tables}
        dumps.compare(self.manifest.tables, found, str(self._path))
        self.keys()
        for uuid, expected in self.manifest.images.items():
            with self.image(uuid) as file:
                if hashlib.file_digest(file, "sha512").hexdigest() != expected:  # type: ignore[call-overload]
                    raise SetupError(
                        f"The data of the image {uuid} does not have its checksum. Upload it again."
                    )


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Verified, which reads all of it."""
    try:
        content = zipfile.ZipFile(path)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from error
    except zipfile.BadZipFile:
        raise SetupError(f"{path} is cut short, or is not from 'rackwright db backup'.") from None
    with content:
        try:
            (archive := Archive(path, content)).verify()
        except (
            zipfile.BadZipFile,
            zlib.error,
            KeyError,
            ValueError,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            why = str(error).partition("\n")[0]
            raise SetupError(f"{path} is damaged, or is not from 'rackwright db backup': {why}") from None
        yield archive


def write(db: Database, state_path: Path, target: Path, *, with_keys: bool) -> Manifest:
    """Of one moment, while the services run. `target` appears only once it has been read back whole."""
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
            (draft := Path(folder, target.name)).touch(mode=0o600)
            with draft.open("wb") as file:
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as content:
                    manifest = _fill(content, db, state_path, with_keys)
                file.flush()
                os.fsync(file.fileno())
            with opened(draft):
                move_durably(draft, target)
    except OSError as error:
        raise SetupError(f"Cannot write {target}: {error.strerror}. No backup was made.") from error
    return manifest


def _fill(content: zipfile.ZipFile, db: Database, state_path: Path, with_keys: bool) -> Manifest:
    tallies, keys = dict[str, dumps.Tally](), key_files.read(state_path / key_files.NAME)
    with db.snapshot() as conn:
        revision, created_at, tables = schema.stamped(conn), clock.now(conn), dumps.tables(conn)
        for name, table in tables.items():
            with content.open(f"tables/{name}.jsonl", "w", force_zip64=True) as file:
                file.writelines(tallies.setdefault(name, dumps.Tally()).counting(dumps.lines(conn, table)))
        images = _images_in_files(conn, tables.get("images"))
        needed = conn.scalars(sa.select(tables["site_key"].c.key_id)).all() if "site_key" in tables else []
    lacking = [uuid for uuid in images if not _add_image(content, state_path, uuid)]
    keys = list(dict.fromkeys([*keys, *key_files.read(state_path / key_files.NAME)]))  # It may have rotated.
    if with_keys:
        content.writestr(key_files.NAME, key_files.spelled(keys))
    manifest = Manifest.model_validate(
        {
            "format": FORMAT,
            "version": VERSION,
            "revision": revision,
            "created_at": created_at,
            "tables": {name: asdict(tally) for name, tally in tallies.items()},
            "images": {uuid: sha512 for uuid, sha512 in images.items() if uuid not in lacking},
            "lacking": lacking,
            "key_ids": list(dict.fromkeys([*needed, *(key.id for key in keys if not key.is_next)])),
            "has_keys": with_keys,
        }
    )
    content.writestr(_MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _images_in_files(conn: sa.Connection, images: sa.Table | None) -> dict[str, str]:
    rows = conn.execute(sa.select(images).filter_by(status="active")) if images is not None else ()
    return {row.uuid: row.os_hash_value for row in rows if not getattr(row, "data_id", None)}


def _add_image(content: zipfile.ZipFile, state_path: Path, uuid: str) -> bool:
    try:
        source = files.path(state_path, uuid).open("rb")
    except FileNotFoundError:
        return False
    with source, content.open(f"images/{uuid}", "w", force_zip64=True) as copy:
        shutil.copyfileobj(source, copy, 2**20)
    return True
