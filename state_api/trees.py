"""Snapshots of the SLS tree, stored by content, so that every host and replica sees the same files."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common.db.writes import upsert
from rackwright_common.errors import Conflict, NotFound
from state_api.tables import state_files, state_trees

MAX_FILES = 20_000
MAX_FILE_BYTES = 4 * 2**20
MAX_TREE_BYTES = 128 * 2**20
_NOT_STATES = {".git", ".hg", ".svn", "__pycache__"}


@dataclass(frozen=True)
class Tree:
    manifest: dict[str, dict[str, str]]
    contents: dict[str, bytes]


def configured_roots(conf: cfg.ConfigOpts) -> list[Path]:
    """A relative path starts at the config file's folder."""
    roots = [Path(conf.config_folder or ".") / root for root in conf.state.file_roots]
    return roots or [Path(conf.state_path) / "states"]


def read(roots: Sequence[Path]) -> Tree:
    files: dict[str, str] = {}
    contents: dict[str, bytes] = {}
    size = 0
    try:
        real_roots = [root.resolve() for root in roots]
        for root in roots:
            for path in _walk(root, real_roots, ()):
                if path.stat().st_size > MAX_FILE_BYTES:
                    raise Conflict(
                        f"{path} is over the tree's limit of {MAX_FILE_BYTES // 2**20} MiB a file."
                    )
                content = path.read_bytes()
                digest, size = hashlib.sha256(content).hexdigest(), size + len(content)
                if files.setdefault(path.relative_to(root).as_posix(), digest) == digest:
                    contents[digest] = content
                if len(files) > MAX_FILES or size > MAX_TREE_BYTES:
                    raise Conflict(
                        f"The tree has more than {MAX_FILES} files or {MAX_TREE_BYTES // 2**20} MiB."
                    )
    except OSError as error:
        raise Conflict(
            f"Cannot read the SLS tree at {error.filename}: {error.strerror}. See [state] file_roots."
        ) from error
    return Tree({"base": files}, contents)


def _walk(folder: Path, real_roots: Sequence[Path], above: tuple[Path, ...]) -> Iterator[Path]:
    above = (*above, folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.name in _NOT_STATES or not entry.exists():  # Editors leave dangling links as locks.
            continue
        if not entry.name.isprintable():
            raise Conflict(f"The name of {str(entry)!r} holds a character that is not printable UTF-8.")
        if entry.is_symlink() and not any(entry.resolve().is_relative_to(root) for root in real_roots):
            raise Conflict(
                f"{entry} links outside the tree, which every host can read. Add its folder to file_roots."
            )
        if entry.is_file():
            yield entry
        elif entry.is_dir() and entry.resolve() not in above:
            yield from _walk(entry, real_roots, above)


def store(conn: sa.Connection, tree: Tree) -> str:
    """Write what is not stored yet, and return the tree's digest."""
    digest = hashlib.sha256(json.dumps(tree.manifest, sort_keys=True).encode()).hexdigest()
    if conn.scalar(sa.select(state_trees.c.digest).filter_by(digest=digest)) is None:
        stored = set(
            conn.scalars(sa.select(state_files.c.digest).where(state_files.c.digest.in_(tree.contents)))
        )
        for new in sorted(tree.contents.keys() - stored):
            upsert(conn, state_files, {"digest": new, "content": tree.contents[new]}, {"digest": new})
        upsert(conn, state_trees, {"digest": digest, "manifest": tree.manifest}, {"digest": digest})
    return digest


def manifest(conn: sa.Connection, digest: str) -> dict[str, dict[str, str]]:
    if (found := conn.scalar(sa.select(state_trees.c.manifest).filter_by(digest=digest))) is None:
        raise NotFound(f"There is no tree {digest}.")
    return dict(found)


def content(conn: sa.Connection, digest: str) -> bytes:
    if (found := conn.scalar(sa.select(state_files.c.content).filter_by(digest=digest))) is None:
        raise NotFound(f"There is no file {digest}.")
    return bytes(found)
