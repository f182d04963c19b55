"""Reads the options that the engine uses from a Salt minion's configuration folder."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from state_engine.errors import Refusal
from state_engine.source import Source, read_text

DEFAULT_FOLDER = Path("/etc/salt")
_KINDS: dict[str, tuple[type | tuple[type, ...], str]] = {
    "id": ((str, int), "text"),
    "file_roots": (dict, "a mapping from environments to lists of folders"),
    "grains": (dict, "a mapping"),
    "cachedir": (str, "the path of a folder"),
    "file_client": (str, "text"),
    "test": (bool, "true or false"),
}


class Config(NamedTuple):
    id: str
    file_roots: dict[str, list[Path]]
    grains: dict[str, Any]
    cachedir: Path
    local: bool = False
    test: bool = False


def load_config(folder: Path | None) -> Config:
    if folder is not None and not folder.is_dir():
        raise Refusal(f"{folder}: The configuration folder does not exist.")
    folder = folder or DEFAULT_FOLDER
    options: dict[str, Any] = {}
    for path in [folder / "minion", *sorted(folder.glob("minion.d/*.conf"))]:
        options |= _read_options(path)
    file_roots = options.get("file_roots", {"base": ["/srv/salt"]})
    return Config(
        id=str(options.get("id") or os.uname().nodename),
        file_roots={str(env): [Path(each) for each in folders] for env, folders in file_roots.items()},
        grains=_read_mapping(folder / "grains") | options.get("grains", {}),
        cachedir=Path(options.get("cachedir") or _default_cachedir()),
        local=options.get("file_client") == "local",
        test=options.get("test", False),
    )


def _default_cachedir() -> Path:
    if os.geteuid() == 0:
        return Path("/var/cache/rackwright")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rackwright"


def _read_options(path: Path) -> dict[str, Any]:
    options = {
        key: value for key, value in _read_mapping(path).items() if key in _KINDS and value is not None
    }
    for key, value in options.items():
        kind, description = _KINDS[key]
        if not isinstance(value, kind):
            raise Refusal(f"{path}: {key!r} must be {description}.")
    for env, folders in options.get("file_roots", {}).items():
        if not isinstance(folders, list) or not all(isinstance(each, str) for each in folders):
            raise Refusal(f"{path}: 'file_roots' must give a list of folders for {env!r}.")
    return options


def _read_mapping(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    text = read_text(path, str(path))
    try:
        # YAML 1.1 is not quite a superset of JSON: it rejects surrogate pairs and reads 1e3 as text.
        data = json.loads(text)
    except ValueError:
        from state_engine.render.yaml_reader import read_yaml

        data = read_yaml(Source(str(path), text)).data
    if not isinstance(data, dict | None):
        raise Refusal(f"{path}:1: The file must hold 'key: value' lines.")
    return data or {}
