"""Snapshots, stored by content, so that every host and replica sees the same files."""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import upsert
from rackwright_common.errors import Conflict, NotFound
from rackwright_common.runtime import Runtime
from state_api.host import layout
from state_api.sources import settings
from state_api.sources.git import Checkouts, Repository
from state_api.sources.reading import Folder, Reader, Tree
from state_api.tables import state_files, state_jobs, state_pillars, state_trees

MAX_TREE_BYTES = 128 * 2**20
MAX_PILLAR_BYTES = 8 * 2**20
_REPLY_BYTES = 8 * 2**20
_UNUSED_SECONDS = 3600  # Far longer than from a snapshot to its job.


class Snapshot(NamedTuple):
    tree_digest: str
    pillar_digest: str | None
    options: dict[str, Any]

    @classmethod
    def of(cls, job: Row) -> "Snapshot":
        return cls(job.tree_digest, job.pillar_digest, job.options or {})


def take(runtime: Runtime, *, needs_states: bool = True, fetch: bool = True) -> Snapshot:
    conf = runtime.conf
    where = settings.load(conf)
    optional = ["pillar_roots"] if needs_states else ["pillar_roots", "file_roots"]
    spare = [settings.default_root(conf, option) for option in optional]
    with Checkouts.opened(runtime.state_path / "cache/git", fetch=fetch) as checkouts:
        files, pillars = (
            _folders(roots, checkouts, spare) for roots in (where.file_roots, where.pillar_roots)
        )
        private = {folder.path: "in the pillar" for folders in pillars.values() for folder in folders}
        private |= dict.fromkeys(_pillar_in_other_checkouts(where, checkouts), "in the pillar")
        private |= {
            runtime.state_path: "in the state folder",
            Path(where.pillar_options["gpg_keydir"]): "a key",
        }
        tree = Reader("file_roots", MAX_TREE_BYTES, private, where.follows_links).read(files)
        pillar = Reader("pillar_roots", MAX_PILLAR_BYTES, {}, where.follows_links).read(pillars)
    _refuse_copy(tree, pillar)
    bundle = _bundle(tree, pillar, where.pillar_options) if pillar.contents else None
    pillar_digest = runtime.vault.fingerprint(bundle.decode()) if bundle else None
    with runtime.db.write() as conn:
        _lock(conn)
        if bundle and not _touch(conn, state_pillars, pillar_digest):
            sealed = runtime.vault.seal(base64.b64encode(zlib.compress(bundle)).decode())
            conn.execute(
                state_pillars.insert(),
                {"digest": pillar_digest, "sealed": sealed, "used_at": clock.now(conn)},
            )
        return Snapshot(_store(conn, tree), pillar_digest, where.options)


def latest(conn: sa.Connection) -> Snapshot | None:
    """That of the newest job."""
    columns = state_jobs.c.tree_digest, state_jobs.c.pillar_digest, state_jobs.c.options
    row = conn.execute(sa.select(*columns).order_by(state_jobs.c.id.desc()).limit(1)).first()
    return Snapshot.of(row) if row else None


def latest_with(conn: sa.Connection, folder: str) -> str | None:
    """The digest of the newest job's tree, if that has the folder."""
    if (snapshot := latest(conn)) is None:
        return None
    names = (name for files in manifest(conn, snapshot.tree_digest).values() for name in files)
    return snapshot.tree_digest if any(name.startswith(folder) for name in names) else None


def manifest(conn: sa.Connection, digest: str) -> dict[str, dict[str, str]]:
    if (found := conn.scalar(sa.select(state_trees.c.manifest).filter_by(digest=digest))) is None:
        raise NotFound(f"There is no tree {digest[:80]}.")
    return dict(found)


def contents(conn: sa.Connection, digests: Iterable[str]) -> dict[str, bytes]:
    """The first few, if they are large."""
    found, size = {}, 0
    for digest in digests:
        if (content := conn.scalar(sa.select(state_files.c.content).filter_by(digest=digest))) is None:
            raise NotFound(f"There is no file {digest}.")
        found[digest], size = content, size + len(content)
        if size > _REPLY_BYTES:
            break
    return found


def pillar_bundle(runtime: Runtime, digest: str) -> dict[str, Any]:
    with runtime.db.read() as conn:
        sealed = conn.scalar(sa.select(state_pillars.c.sealed).filter_by(digest=digest))
    if sealed is None:
        raise Conflict("This job's pillar has been pruned.")
    return dict(json.loads(zlib.decompress(base64.b64decode(runtime.vault.open(sealed)))))


def prune(conn: sa.Connection) -> None:
    """Delete what no job pins."""
    _lock(conn)
    _delete_unpinned(conn, state_pillars, state_jobs.c.pillar_digest)
    if _delete_unpinned(conn, state_trees, state_jobs.c.tree_digest):
        orphans = set(conn.scalars(sa.select(state_files.c.digest)))
        for digest in conn.scalars(sa.select(state_trees.c.digest)).all():
            orphans -= layout.digests(manifest(conn, digest))
        if orphans:
            one = state_files.c.digest == sa.bindparam("orphan")
            conn.execute(state_files.delete().where(one), [{"orphan": digest} for digest in orphans])


def _delete_unpinned(conn: sa.Connection, table: sa.Table, pins: sa.ColumnElement[Any]) -> int:
    is_old = table.c.used_at.is_(None) | (table.c.used_at < clock.after(conn, -_UNUSED_SECONDS))
    unused = table.c.digest.not_in(sa.select(pins).where(pins.is_not(None)))
    return conn.execute(table.delete().where(is_old, unused)).rowcount


def _folders(
    roots: Mapping[str, Sequence[settings.Root]], checkouts: Checkouts, may_be_absent: Sequence[Path]
) -> dict[str, list[Folder]]:
    def located(root: settings.Root) -> Folder:
        if isinstance(root, Repository):
            return Folder((top := checkouts.top_of(root)) / root.folder, top)
        return Folder(root, root)

    return {
        name: [
            located(root)
            for root in own
            if not (isinstance(root, Path) and root in may_be_absent and not root.exists())
        ]
        for name, own in roots.items()
    }


def _pillar_in_other_checkouts(where: settings.Settings, checkouts: Checkouts) -> list[Path]:
    """A repository's folder of pillar is there too under its other refs."""
    files, pillars = (
        [root for own in roots.values() for root in own if isinstance(root, Repository)]
        for roots in (where.file_roots, where.pillar_roots)
    )
    return [
        checkouts.top_of(each) / pillar.folder
        for each in files
        for pillar in pillars
        if pillar.folder and pillar.origin == each.origin
    ]


def _refuse_copy(tree: Tree, pillar: Tree) -> None:
    """Paths do not show that a folder is a clone of the pillar's repository, or that two refs are one."""
    for secret in (files for files in pillar.manifest.values() if len(files) > 1):
        for environment, files in tree.manifest.items():
            first = min(secret)
            for prefix in (name.removesuffix(first) for name in files if name.endswith(first)):
                if all(files.get(prefix + name, "-")[:64] == entry[:64] for name, entry in secret.items()):
                    raise Conflict(
                        f"{prefix or 'The top'} in the environment {environment} is a copy of the pillar, "
                        "but every host can read the file_roots."
                    )


def _bundle(tree: Tree, pillar: Tree, options: Mapping[str, Any]) -> bytes:
    """All that rendering needs. Of the SLS tree, that is only its own execution modules."""
    modules = {
        name: {path: entry for path, entry in files.items() if path.startswith("_modules/")}
        for name, files in tree.manifest.items()
    }
    used = pillar.contents | {digest: tree.contents[digest] for digest in layout.digests(modules)}
    encoded = {digest: base64.b64encode(used[digest]).decode() for digest in sorted(used)}
    return json.dumps(
        {"pillar": pillar.manifest, "modules": modules, "contents": encoded, "options": options}
    ).encode()


def _digest(files: layout.Manifest) -> str:
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()  # The order of environments counts.


def _lock(conn: sa.Connection) -> None:
    """The row of the tree without environments keeps pruning from taking a file that is being relied on."""
    used = {"used_at": clock.now(conn)}
    upsert(conn, state_trees, {"digest": _digest({}), "manifest": {}, **used}, used)


def _touch(conn: sa.Connection, table: sa.Table, digest: object) -> bool:
    return bool(
        conn.execute(table.update().filter_by(digest=digest).values(used_at=clock.now(conn))).rowcount
    )


def _store(conn: sa.Connection, tree: Tree) -> str:
    if not _touch(conn, state_trees, digest := _digest(tree.manifest)):
        stored = conn.scalars(sa.select(state_files.c.digest).where(state_files.c.digest.in_(tree.contents)))
        for new in sorted(tree.contents.keys() - set(stored)):
            conn.execute(state_files.insert(), {"digest": new, "content": tree.contents[new]})
        conn.execute(
            state_trees.insert(), {"digest": digest, "manifest": tree.manifest, "used_at": clock.now(conn)}
        )
    return digest
