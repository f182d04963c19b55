"""The host's copies of snapshots of the tree. Only the files that it lacks are fetched."""

import base64
import hashlib
import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rackwright_common.errors import RackwrightError
from rackwright_common.host.link import Link
from state_api.host import layout
from state_api.host.protocol import FILES_AT_ONCE


class TreeCache:
    """Nothing is synced to disk. What an earlier agent left is checked against its digest instead."""

    def __init__(self, folder: Path, link: Link) -> None:
        self._files, self._trees, self._link = folder / "files", folder / "tree", link
        self._lock = threading.Lock()
        self._laid_out: dict[str, dict[str, list[str]]] = {}
        self._users = Counter[str]()

    @contextmanager
    def laid_out(self, digest: str) -> Iterator[dict[str, list[str]]]:
        """That snapshot as `file_roots`."""
        with self._lock:
            if digest not in self._laid_out or not (self._trees / digest).is_dir():
                self._lay_out(digest)
            self._users[digest] += 1
            roots = self._laid_out[digest]
        try:
            yield roots
        finally:
            with self._lock:
                self._users[digest] -= 1

    def _lay_out(self, digest: str) -> None:
        manifest = self._link.call("state", "GET", f"/v1/agent/trees/{digest}")["environments"]
        self._users = +self._users
        self._laid_out = {each: roots for each, roots in self._laid_out.items() if each in self._users}
        for unused in (each for each in self._trees.glob("*") if each.name not in self._laid_out):
            shutil.rmtree(unused)
        self._gather(layout.digests(manifest))
        layout.write(self._trees / digest, manifest, lambda file: (self._files / file).read_bytes())
        self._laid_out[digest] = layout.roots(self._trees / digest, manifest)

    def _gather(self, wanted: set[str]) -> None:
        self._files.mkdir(exist_ok=True)
        for path in list(self._files.iterdir()):
            if path.name in wanted and _digest(path.read_bytes()) == path.name:
                wanted.remove(path.name)
            else:
                path.unlink()
        while wanted:
            asked = {"digests": sorted(wanted)[:FILES_AT_ONCE]}
            for digest, text in self._link.call("state", "POST", "/v1/agent/files", asked)["files"].items():
                if _digest(content := base64.b64decode(text)) != digest:
                    raise RackwrightError(f"The file {digest} arrived damaged.")
                (self._files / digest).write_bytes(content)
                wanted.remove(digest)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
