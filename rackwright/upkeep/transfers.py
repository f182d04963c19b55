"""Filling an empty database: from a backup, or from another database."""

import functools
import time
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import stays
from inventory_api import drivers, enrolment, images, nodes, provisioning
from inventory_api.image_data import files
from inventory_api.states import Provision
from inventory_api.tables import nodes as node_table
from rackwright.upkeep import archives, sealed
from rackwright.upkeep.keys import note_in_use
from rackwright_common import events, key_files, processes
from rackwright_common.atomic_files import write_atomically
from rackwright_common.auth import host_access, tokens
from rackwright_common.db import dumps, engines, schema
from rackwright_common.db.database import Database
from rackwright_common.errors import SetupError
from scheduler import hosts, restored
from scheduler.ledger import stamps
from state_api import stopping

_SUBJECT = events.Subject("site", "database", "database")
_COUNTS_A_SECOND = 10_000  # More than the ledger can ever commit.


def restore(db: Database, conf: cfg.ConfigOpts, path: Path, *, without_keys: bool) -> Iterator[str]:
    state_path = Path(conf.state_path)
    with archives.opened(path) as archive:
        manifest = archive.manifest
        if manifest.revision not in schema.revisions():
            raise SetupError(
                f"{path} has schema {manifest.revision}, from a newer Rackwright ({manifest.version}) than "
                "this one. Nothing was changed. Upgrade Rackwright."
            )
        keys = _keys_for(archive, state_path, without_keys)
        _prepare(db, manifest.revision)
        with key_files.locked(state_path / key_files.NAME):
            key_files.write(state_path / key_files.NAME, keys)
        for uuid in manifest.images:
            with archive.image(uuid) as file:
                parts = iter(functools.partial(file.read, 2**20), b"")
                with files.draft(files.path(state_path, uuid), parts) as put_in_place:
                    put_in_place()
        when = f"{manifest.created_at:%Y-%m-%d %H:%M:%S} UTC"
        with db.write() as conn:
            if odd := dumps.tables(conn).keys() ^ manifest.tables.keys():
                raise SetupError(f"{path} does not fit schema {manifest.revision}: see the table {min(odd)}.")
            dumps.load(conn, archive.lines)
            schema.migrate(conn, schema.revisions()[-1])
            _leave_the_past(conn, when)
            note_in_use(conn, keys[0])
    yield f"Restored the backup of {when} into {db}, and read back all {manifest.rows} rows."
    yield from _finish(db, conf, keys, keep_files=False)
    yield "A host whose workloads have changed since is disabled, and keeps them until you enable it."


def copy(source: Database, target: Database, conf: cfg.ConfigOpts) -> Iterator[str]:
    """The source is only read, so it stays as a way back."""
    schema.require_current(source)
    _refuse_if_served(source)
    _prepare(target, schema.revisions()[-1])
    with source.snapshot() as reading, target.write() as writing:
        tables = dumps.tables(reading)
        tallies = dumps.load(writing, lambda name: dumps.lines(reading, tables[name]))
        _refuse_if_served(source)
    if source.is_sqlite:
        write_atomically(engines.copied_mark(Path(str(source))), f"{target}\n")
    rows = sum(each.rows for each in tallies.values())
    yield f"Copied {source} to {target}, and read back all {rows} rows."
    yield from _finish(target, conf, key_files.read(Path(conf.state_path) / key_files.NAME), keep_files=True)


def _refuse_if_served(db: Database) -> None:
    with db.read() as conn:
        if running := processes.running(conn):
            raise SetupError(
                f"The database {db} is in use by {processes.named(running)}. Stop the services first. "
                f"One that was killed counts for {processes.GONE_AFTER} s."
            )


def _prepare(db: Database, revision: str) -> None:
    """An earlier attempt, or 'db upgrade', may have left tables with nothing in them."""
    if (found := schema.current(db)) is not None:
        _refuse_if_served(db)
        with db.write() as conn:
            if used := dumps.used_table(conn):
                advice = "Move that file away" if db.is_sqlite else "Create an empty database"
                raise SetupError(
                    f"The database {db} holds data, as in its table {used}. "
                    f"Nothing was changed. {advice} first."
                )
            if found != revision:
                conn.exec_driver_sql(f"DELETE FROM {schema.VERSION_TABLE}")  # The next migration starts anew.
    schema.upgrade(db, revision)


def _keys_for(archive: archives.Archive, state_path: Path, without_keys: bool) -> list[key_files.Key]:
    """What the key file is to hold. No key that it has now is dropped."""
    needed, path = archive.manifest.key_ids, state_path / key_files.NAME
    retired = [key for key in key_files.read(state_path / key_files.RETIRED) if key.id in needed]
    keys = list({key.id: key for key in (*key_files.read(path), *archive.keys(), *retired)}.values())
    if needed and needed[0] not in {key.id for key in keys} and not without_keys:
        raise SetupError(
            f"The backup's secrets need the key {needed[0]}, which is not in {path}. Nothing was changed. "
            f"Put the site's {key_files.NAME} there, and {key_files.RETIRED} if it has been rotated "
            "since. If the key is lost, add --without-keys."
        )
    return keys or [key_files.Key.new()]


def _leave_the_past(conn: sa.Connection, when: str) -> None:
    """What was under way at the backup has happened since, and must not happen again."""
    stamps.leap(conn, int(time.time() * _COUNTS_A_SECOND))
    hosts.announce_work(conn, everyone := [host.uuid for host in hosts.everyone(conn)])
    for uuid in everyone:
        restored.mark(conn, uuid, stays.digest(stays.on_host(conn, uuid)))
    why = f"The database was restored from a backup of {when}."
    stopping.interrupt_all(conn, why)
    for uuid in conn.scalars(sa.select(node_table.c.uuid).where(node_table.c.step.is_not(None))).all():
        provisioning.fail(conn, nodes.get(conn, uuid, lock=True), why)
    doubt = f"{why} It was available then. Make sure that it has not been deployed since."
    for node in nodes.RECORDS.all(conn, provision_state=Provision.AVAILABLE, maintenance=False):
        if not drivers.pretends_to_deploy(node):
            enrolment.edit(conn, node, {"maintenance": True, "maintenance_reason": doubt})
    tokens.revoke_all(conn)
    host_access.revoke_join_tokens(conn)
    events.record(conn, _SUBJECT, "restored", why, "warning")


def _finish(
    db: Database, conf: cfg.ConfigOpts, keys: list[key_files.Key], *, keep_files: bool
) -> Iterator[str]:
    yield from move_images(db, conf, keep_files=keep_files)
    opened, lost = sealed.census(db, keys)
    yield f"Secrets that the keys open: {opened}."
    if len(keys) > 1:
        yield "There is more than one key, so run 'rackwright keys prune'."
    if lost:
        yield f"Warning: no key opens {sealed.listed(lost)}."


def move_images(db: Database, conf: cfg.ConfigOpts, *, keep_files: bool) -> Iterator[str]:
    if images.are_stored_in_database(conf, db):
        for image in images.in_files(db):
            if (path := files.path(Path(conf.state_path), image.uuid)).exists():
                images.move_into_database(db, image, path)
                if not keep_files:
                    path.unlink()
                yield f"Moved the data of the image {image.name or image.uuid} into the database."
