"""Changing the key while the services run. No key is used, or dropped, before every machine is ready."""

from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from rackwright.upkeep import sealed
from rackwright_common import events, key_files, processes
from rackwright_common.db.database import Database
from rackwright_common.db.writes import put
from rackwright_common.errors import Conflict, SetupError
from rackwright_common.key_files import Key
from rackwright_common.runtime import Runtime
from rackwright_common.tables import site_key

_SUBJECT = events.Subject("site", "keys", "keys")
_THEN = f"wait {processes.INTERVAL} s, and run"


def check_at_start(runtime: Runtime) -> None:
    """Without this, a process that lacks the site's key would use another, and fail only later."""
    path = runtime.vault.key_file
    with key_files.locked(path), runtime.db.write() as conn:
        keys, needed = key_files.read(path), conn.scalar(sa.select(site_key.c.key_id).with_for_update())
        if found := [key for key in keys if key.id == needed]:
            if keys[0] != found[0]:  # This machine was off when the key was taken into use.
                key_files.write(path, [Key(found[0].secret), *(key for key in keys if key != found[0])])
            return
        _refuse_another_key(conn, path, keys, needed)
        if not keys:
            key_files.write(path, keys := [Key.new()])
        note_in_use(conn, keys[0])


def _refuse_another_key(conn: sa.Connection, path: Path, keys: list[Key], needed: str | None) -> None:
    if others := [each for each in processes.elsewhere(conn, path.parent) if needed in each.key_ids]:
        raise SetupError(
            f"The site's key {needed} is not in {path}. Copy {key_files.NAME} here from "
            f"{processes.folders(others)}."
        )
    if (not path.exists() or (keys and needed)) and (what := sealed.any_kind(conn)):
        lack = f"their key {needed} is not in {path}" if keys else f"their key {path} is missing"
        raise SetupError(
            f"The database has encrypted secrets ({what}), but {lack}. Copy that file from another server, "
            "or restore it. If the key is lost, make it an empty file and set the secrets again."
        )


def note_in_use(conn: sa.Connection, key: Key) -> None:
    put(conn, site_key, {"name": "secrets", "key_id": key.id})


def rotate(db: Database, state_path: Path) -> Iterator[str]:
    """Goes as far as it can, and says what it did and what comes next."""
    path = state_path / key_files.NAME
    with key_files.locked(path):
        keys = _existing(db, path)
        if is_new := not any(key.is_next for key in keys):
            key_files.write(path, keys := [*keys, Key.new(is_next=True)])
        coming = next(key for key in keys if key.is_next)
        with db.read() as conn:
            others = processes.elsewhere(conn, state_path)
        if behind := [each for each in others if coming.id not in each.key_ids]:
            advice = f"Copy {path} to {processes.folders(behind)}, {_THEN} this again."
            if not is_new:
                raise Conflict(f"Not every machine has the key {coming.id} yet. {advice}")
            yield f"Added the key {coming.id}, which is not used yet. {advice}"
            return
        with db.write() as conn:
            note_in_use(conn, coming)
            events.record(conn, _SUBJECT, "rotated", f"The key {coming.id} is now the one in use.")
        key_files.write(path, keys := [Key(coming.secret), *(key for key in keys if key != coming)])
        yield f"The key {coming.id} is now in use. Rows encrypted again: {sealed.reseal(db, keys)}."
        copy = f"Copy {path} to {processes.folders(others)} again, {_THEN}" if others else "Next, run"
        yield f"{copy} 'rackwright keys prune'."


def prune(db: Database, state_path: Path) -> Iterator[str]:
    path, retired = state_path / key_files.NAME, state_path / key_files.RETIRED
    with key_files.locked(path):
        current, *rest = keys = _existing(db, path)
        if not (old := [key for key in rest if not key.is_next]):
            yield f"{path} has no old key."
            return
        with db.read() as conn:
            others = processes.elsewhere(conn, state_path)
        if behind := [each for each in others if each.key_ids[:1] != [current.id]]:
            raise Conflict(
                f"Not every machine uses the key {current.id} yet. Copy {path} to "
                f"{processes.folders(behind)}, {_THEN} this again."
            )
        if sealed.reseal(db, keys) and sealed.reseal(db, keys):
            raise Conflict("Something still encrypts with an old key. See 'rackwright doctor'.")
        key_files.write(retired, list(dict.fromkeys([*old, *key_files.read(retired)])))
        key_files.write(path, [key for key in keys if key not in old])
        with db.write() as conn:
            events.record(conn, _SUBJECT, "pruned", said := f"Retired {', '.join(key.id for key in old)}.")
        yield f"{said} Older backups need {retired}; delete it when they have expired."
        if others:
            yield f"Copy {path} to {processes.folders(others)} once more."


def _existing(db: Database, path: Path) -> list[Key]:
    if not (keys := key_files.read(path)):
        raise SetupError(f"There is no key in {path}. Run this on a machine with a service.")
    with db.read() as conn:
        needed = conn.scalar(sa.select(site_key.c.key_id))
    if needed not in (None, keys[0].id, *(key.id for key in keys if key.is_next)):
        raise SetupError(f"The site uses the key {needed}, and {path} does not. Copy it from another server.")
    return keys
