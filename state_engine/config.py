"""Reads a Salt minion's configuration folder."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from state_engine.errors import TYPE_NAMES, Refusal
from state_engine.master import Master
from state_engine.nested import merged
from state_engine.source import Source, read_text

DEFAULT_FOLDER = Path("/etc/salt")
# A default also gives the option's type; None stands for text.
DEFAULTS: dict[str, Any] = {
    "id": None,
    "file_client": "remote",
    "file_roots": {"base": ["/srv/salt"]},
    "pillar_roots": {"base": ["/srv/pillar"]},
    "fileserver_followsymlinks": False,
    "root_dir": "/",
    "cachedir": None,
    "lock_file": None,
    "grains": {},
    "nodegroups": {},
    "saltenv": None,
    "pillarenv": None,
    "pillarenv_from_saltenv": False,
    "state_top": "top.sls",
    "state_top_saltenv": None,
    "top_file_merging_strategy": "merge",
    "default_top": "base",
    "env_order": [],
    "pillar_merge_lists": False,
    "pillar_source_merging_strategy": "smart",
    "pillar_raise_on_missing": False,
    "renderer": "jinja|yaml",
    "jinja_env": {},
    "jinja_sls_env": {},
    "gpg_keydir": None,
    "secret_keys": [],
    "test": False,
    "failhard": False,
    "strict": True,
    "state_auto_order": True,
    "state_output": "full",
    "state_verbose": True,
    "log_level": "warning",
}
_CHOICES = {
    "top_file_merging_strategy": ("merge", "same", "merge_all"),
    "pillar_source_merging_strategy": ("smart", "recurse", "overwrite"),
}
# Ignoring one of these would apply other states, or other data, than Salt does.
_UNSUPPORTED = ("ext_pillar", "gitfs_remotes", "master_tops", "decrypt_pillar", "disabled_requisites")


class Config(NamedTuple):
    id: str
    file_roots: dict[str, list[Path]]
    pillar_roots: dict[str, list[Path]]
    grains: dict[str, Any]
    cachedir: Path
    lock_file: Path
    # Every option, the unknown ones too: templates read them as `opts`.
    options: dict[str, Any]
    master: Master | None = None
    runs_python: bool = True  # That of the tree: `#!py` files, and modules of its own.


def load_config(folder: Path | None, overrides: Mapping[str, Any] | None = None) -> Config:
    if folder is not None and not folder.is_dir():
        raise Refusal(f"{folder}: The configuration folder does not exist.")
    folder = folder or DEFAULT_FOLDER
    return configured(folder, read_options(folder / "minion") | dict(overrides or {}))


def read_options(path: Path) -> dict[str, Any]:
    """Those in a file such as `minion`, and in `minion.d` beside it."""
    given: dict[str, Any] = {}
    for each in [path, *sorted(path.with_name(f"{path.name}.d").glob("*.conf"))]:
        given = merged(given, _read_options(each))
    return given


def configured(folder: Path, given: Mapping[str, Any]) -> Config:
    options = {**DEFAULTS, **given}
    cachedir = Path(options["cachedir"] or _default_cachedir(options["root_dir"])).absolute()
    options |= {
        "id": str(options["id"] or _machine_id(folder)),
        "cachedir": str(cachedir),
        "config_dir": str(folder),
        "conf_file": str(folder / "minion"),
        "__cli": "salt-call",
        "__role": "minion",
    }
    return Config(
        id=options["id"],
        file_roots=_folders(options["file_roots"]),
        pillar_roots=_folders(options["pillar_roots"]),
        grains=merged(read_mapping(folder / "grains"), options["grains"]),
        cachedir=cachedir,
        lock_file=Path(options["lock_file"] or _default_cachedir(options["root_dir"]) / "state.lock"),
        options=options,
    )


def _machine_id(folder: Path) -> str:
    remembered = folder / "minion_id"
    return (remembered.is_file() and read_text(remembered, str(remembered)).strip()) or os.uname().nodename


def _default_cachedir(root_dir: str) -> Path:
    if root_dir != "/" or os.geteuid() == 0:
        return Path(root_dir, "var/cache/rackwright")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rackwright"


def _folders(roots: Mapping[Any, list[str]]) -> dict[str, list[Path]]:
    return {
        str(env): [path for each in folders for path in expand_root(each)] for env, folders in roots.items()
    }


def expand_root(pattern: str) -> list[Path]:
    path = Path(pattern).absolute()
    if "*" not in pattern or path.exists():
        return [path]
    return sorted(each for each in Path("/").glob(str(path.relative_to("/"))) if each.is_dir())


def _read_options(path: Path) -> dict[str, Any]:
    options = {key: value for key, value in read_mapping(path).items() if value is not None}
    for key, value in options.items():
        if key in _UNSUPPORTED and value:
            raise Refusal(f"{path}: The option {key!r} is not supported.")
        kind = str if DEFAULTS.get(key) is None else type(DEFAULTS[key])
        if key in DEFAULTS and not (isinstance(value, kind) or (kind is str and type(value) is int)):
            raise Refusal(f"{path}: {key!r} must be {TYPE_NAMES[kind]}.")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise Refusal(f"{path}: {key!r} must be one of {', '.join(_CHOICES[key])}.")
    for key in ("file_roots", "pillar_roots"):
        for env, folders in options.get(key, {}).items():
            if not isinstance(folders, list) or not all(isinstance(each, str) for each in folders):
                raise Refusal(f"{path}: {key!r} must give a list of folders for {env!r}.")
    return options


def read_mapping(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    text = read_text(path, str(path))
    try:
        # YAML 1.1 is not quite a superset of JSON: it rejects surrogate pairs and reads 1e3 as text.
        data = json.loads(text)
    except ValueError:
        from state_engine.render.yaml_reader import read_yaml

        data = read_yaml(Source(str(path), text))
    if not isinstance(data, dict | None):
        raise Refusal(f"{path}:1: The file must hold 'key: value' lines.")
    return data or {}
