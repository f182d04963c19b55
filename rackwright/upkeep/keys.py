"""Changing the key while the services run. No key is used, or dropped, before every machine is ready."""

from collections.abc import Iterator
from pathlib import Path

from rackwright.upkeep import sealed
from rackwright_common import events, key_files, processes
from rackwright_common.db.database import Database
from rackwright_common.errors import Conflict, SetupError
from rackwright_common.key_files import Key
from rackwright_common.runtime import Runtime

_SUBJECT = events.Subject("site", "keys", "keys")
_THEN = f"wait {processes.INTERVAL} s, and run"


def check_at_start(runtime: Runtime) -> None:
    """Without this, a process that lacks the key would make its own, and fail only later."""
    path = runtime.vault.key_file
    with runtime.db.read() as conn:
        if not path.exists() and (what := sealed.any_kind(conn)):
            raise SetupError(
                f"The database has encrypted secrets ({what}), but their key {path} is missing. "
                "Restore it. If it is lost, create it as an empty file and set the secrets again."
            )
        others = processes.elsewhere(conn, runtime.state_path)
    own = {key.id for key in key_files.read(path)}
    if strangers := [each for each in others if each.key_ids and each.key_ids[0] not in own]:
        raise SetupError(
            f"Other services use a key that is not in {path}. Copy {key_files.NAME} here from "
            f"{processes.folders(strangers)}."
        )
    key_files.ensure(path)


def rotate(db: Database, state_path: Path) -> Iterator[str]:
    """Goes as far as it can, and says what it did and what comes next."""
    path = state_path / key_files.NAME
    with key_files.locked(path):
        keys = _existing(path)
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
        key_files.write(path, keys := [Key(coming.secret), *(key for key in keys if key != coming)])
        _record(db, "rotated", f"The key {coming.id} is now the one in use.")
        yield f"The key {coming.id} is now in use. Encrypted {sealed.reseal(db, keys)} rows again."
        copy = f"Copy {path} to {processes.folders(others)} again, {_THEN}" if others else "Next, run"
        yield f"{copy} 'rackwright keys prune'."


def prune(db: Database, state_path: Path) -> Iterator[str]:
    path, retired = state_path / key_files.NAME, state_path / key_files.RETIRED
    with key_files.locked(path):
        current, *rest = keys = _existing(path)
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
        _record(db, "pruned", said := f"Retired {', '.join(key.id for key in old)}.")
        yield f"{said} Older backups need {retired}; delete it when they have expired."
        if others:
            yield f"Copy {path} to {processes.folders(others)} once more."


def _existing(path: Path) -> list[Key]:
    if not (keys := key_files.read(path)):
        raise SetupError(f"There is no key in {path}. Run this on a machine with a service.")
    return keys


def _record(db: Database, action: str, message: str) -> None:
    with db.write() as conn:
        events.record(conn, _SUBJECT, action, message)
