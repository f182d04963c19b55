"""Turning a snapshot's manifest back into folders."""

from collections.abc import Callable, Mapping
from pathlib import Path

from rackwright_common.errors import RackwrightError

# From environment to path to `digest`, or `digest:mode` if that is not 644. An empty folder ends in a slash.
Manifest = Mapping[str, Mapping[str, str]]
USUAL_MODE = 0o644


def digests(manifest: Manifest) -> set[str]:
    return {entry.partition(":")[0] for files in manifest.values() for entry in files.values() if entry}


def write(folder: Path, manifest: Manifest, content: Callable[[str], bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for environment, files in manifest.items():
        for name, entry in {"": "", **files}.items():
            if {".", ".."} & {*name.split("/"), environment} or "/" in environment or name.startswith("/"):
                raise RackwrightError(f"The tree names {environment}/{name}, which is outside it.")
            path = folder / environment / name
            (path.parent if entry else path).mkdir(parents=True, exist_ok=True)
            if entry:
                digest, _, mode = entry.partition(":")
                path.write_bytes(content(digest))
                path.chmod((int(mode, 8) & 0o777 if mode else USUAL_MODE) | 0o400)


def roots(folder: Path, manifest: Manifest) -> dict[str, list[str]]:
    """As the engine takes them."""
    return {environment: [str(folder / environment)] for environment in manifest}
