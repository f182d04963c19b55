"""The host's copy of the SLS tree. Only the files that it lacks are fetched."""

import base64
import hashlib
import shutil
from pathlib import Path

from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import RackwrightError
from rackwright_common.host.link import Link


class TreeCache:
    def __init__(self, folder: Path, link: Link) -> None:
        self._files, self._tree, self._link = folder / "files", folder / "tree", link

    def lay_out(self, digest: str) -> dict[str, list[str]]:
        """Put that snapshot in place of the last one, and return it as `file_roots`."""
        environments = self._link.call("state", "GET", f"/v1/agent/trees/{digest}")["environments"]
        wanted = {file for files in environments.values() for file in files.values()}
        self._files.mkdir(exist_ok=True)
        present = {path.name for path in self._files.iterdir()}
        for unused in present - wanted:
            (self._files / unused).unlink()
        for missing in wanted - present:
            self._fetch(missing)
        shutil.rmtree(self._tree, ignore_errors=True)
        for environment, files in environments.items():
            (self._tree / environment).mkdir(parents=True)
            for name, file in files.items():
                path = self._tree / environment / name
                if ".." in path.relative_to(self._tree).parts:
                    raise RackwrightError(f"The tree names {name!r}, which is outside it.")
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self._files / file, path)
        return {environment: [str(self._tree / environment)] for environment in environments}

    def _fetch(self, digest: str) -> None:
        content = base64.b64decode(self._link.call("state", "GET", f"/v1/agent/files/{digest}")["base64"])
        if hashlib.sha256(content).hexdigest() != digest:
            raise RackwrightError(f"The file {digest} arrived damaged.")
        write_atomically(self._files / digest, content)
