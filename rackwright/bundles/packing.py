"""Writing a bundle: a shell script, and behind it a tar file with the installer, the unit and the wheels."""

import gzip
import hashlib
import io
import platform
import re
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rackwright.bundles import ARCHITECTURE, wheels
from rackwright.systemd_units import AGENT, agent_unit
from rackwright_common import VERSION
from rackwright_common.errors import SetupError

_HERE = Path(__file__).parent
_PYTHON = "bin/python3"


class Recipe(NamedTuple):
    architecture: str
    wheels: Path | None = None
    python: Path | None = None


def pack(recipe: Recipe, target: Path) -> list[str]:
    """Returns the wheels' names."""
    if not re.fullmatch(ARCHITECTURE, recipe.architecture):
        raise SetupError(f"{recipe.architecture} is not an architecture, such as x86_64 or aarch64.")
    if recipe.architecture != platform.machine() and not recipe.wheels:
        raise SetupError(f"The libraries here are for {platform.machine()}. Give --wheels.")
    chosen = {
        f"wheels/{each.file_name}": each.content
        for each in wheels.collect(recipe.wheels, recipe.architecture)
    }
    own = {"installer.py": (_HERE / "installer.py").read_bytes(), AGENT: agent_unit().encode()}
    try:
        with tempfile.TemporaryFile() as payload:
            with (
                gzip.GzipFile("", "wb", 6, payload, mtime=0) as packed,
                tarfile.open(None, "w", packed) as tar,
            ):
                for name, content in (own | chosen).items():
                    (entry := tarfile.TarInfo(name)).size = len(content)
                    tar.addfile(entry, io.BytesIO(content))
                if recipe.python:
                    _add_python(tar, recipe.python)
            payload.seek(0)
            header = _header(recipe.architecture, hashlib.file_digest(payload, "sha256").hexdigest())
            payload.seek(0)
            with target.open("wb") as file:
                file.write(header.encode())
                shutil.copyfileobj(payload, file)
    except OSError as error:
        raise SetupError(f"Cannot use {error.filename or target}: {error.strerror}.") from error
    return list(chosen)


def _header(architecture: str, digest: str) -> str:
    text = (_HERE / "header.sh").read_text()
    values = {
        "VERSION": VERSION,
        "ARCHITECTURE": architecture,
        "SHA256": digest,
        "PAYLOAD_LINE": text.count("\n") + 1,
    }
    return re.sub(r"@([A-Z0-9_]+)@", lambda found: str(values[found[1]]), text)


def _add_python(tar: tarfile.TarFile, source: Path) -> None:
    lacks = SetupError(f"{source} is not a relocatable Python: it has no {_PYTHON}, or is only a venv.")
    if source.is_dir():
        if not (source / _PYTHON).exists() or (source / "pyvenv.cfg").exists():
            raise lacks
        tar.add(
            source.resolve(), "python", filter=lambda entry: None if "__pycache__" in entry.name else entry
        )
        return
    try:
        with tarfile.open(source) as theirs:
            found = [path for name in theirs.getnames() if (path := PurePosixPath(name)).match(_PYTHON)]
            if not found:
                raise lacks
            top = min(found, key=lambda path: len(path.parts)).parents[1]
            for entry in theirs:
                if (path := PurePosixPath(entry.name)).is_relative_to(top) and ".." not in path.parts:
                    content = theirs.extractfile(entry) if entry.isfile() else None
                    entry.name, entry.pax_headers = str("python" / path.relative_to(top)), {}
                    if entry.islnk():
                        entry.linkname = str("python" / PurePosixPath(entry.linkname).relative_to(top))
                    tar.addfile(entry, content)
    except (tarfile.TarError, EOFError, ValueError):
        raise SetupError(
            f"{source} is not a whole tar file, plain or packed with gzip, bzip2 or xz."
        ) from None
