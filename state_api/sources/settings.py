"""Where the trees are, from the config file and from a Salt master's file."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from oslo_config import cfg

from rackwright_common.errors import Conflict
from state_api.host import protocol
from state_api.sources.git import Repository
from state_engine import config as engine
from state_engine.errors import Refusal

# The options of a master's file that have a say here. Hosts are given all but those of the pillar.
_SHARED = [
    "nodegroups",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
    "default_top",
    "env_order",
    "renderer",
    "jinja_env",
    "jinja_sls_env",
    "secret_keys",
    "failhard",
    "strict",
    "state_auto_order",
    "pillarenv_from_saltenv",
    "pillar_merge_lists",
    "pillar_raise_on_missing",
]
_OF_PILLAR = ("pillarenv", "pillar_source_merging_strategy")
_ENVIRONMENT = re.compile(r"\w[\w.+-]{0,99}")
Root = Path | Repository


class Settings(NamedTuple):
    file_roots: dict[str, list[Root]]
    pillar_roots: dict[str, list[Root]]
    options: dict[str, Any]
    pillar_options: dict[str, Any]
    follows_links: bool


def default_root(conf: cfg.ConfigOpts, option: str) -> Path:
    return Path(conf.state_path).absolute() / {"file_roots": "states", "pillar_roots": "pillar"}[option]


def load(conf: cfg.ConfigOpts) -> Settings:
    """A relative path starts at the folder of the file that has it."""
    path = Path(conf.state_path).absolute() / "master"
    if conf.state.master_config and not (path := _beside_config(conf) / conf.state.master_config).is_file():
        raise Conflict(f"[state] master_config: {path} is not a file.")
    try:
        given = engine.read_options(path)
    except Refusal as refusal:
        hint = " Name git repositories in file_roots and pillar_roots, as URL#REF:FOLDER."
        raise Conflict(f"{refusal}{hint * bool(re.search('gitfs|ext_pillar', str(refusal)))}") from None
    for name in ("file_roots", "pillar_roots", "nodegroups"):
        if name not in given and (near := difflib.get_close_matches(name, list(map(str, given)), 1, 0.89)):
            raise Conflict(f"{path}: there is no option {near[0]}. Did you mean {name}?")
    files, pillar = (_roots(conf, option, given, path) for option in ("file_roots", "pillar_roots"))
    for name, group in given.get("nodegroups", {}).items():
        if not isinstance(group, str | list):
            raise Conflict(f"{path}: the nodegroup {name} must be a compound target, or a list of hosts.")
    shared = protocol.storable({name: given[name] for name in _SHARED if name in given})
    own = {name: given[name] for name in _OF_PILLAR if name in given}
    own["gpg_keydir"] = str(path.parent / given.get("gpg_keydir", "gpgkeys"))
    return Settings(files, pillar, shared, shared | own, given.get("fileserver_followsymlinks", False))


def _beside_config(conf: cfg.ConfigOpts) -> Path:
    return Path(conf.config_folder or ".").absolute()


def _roots(conf: cfg.ConfigOpts, option: str, given: Mapping[str, Any], path: Path) -> dict[str, list[Root]]:
    if option not in given:
        return {"base": _located(conf.state[option], _beside_config(conf)) or [default_root(conf, option)]}
    if conf.state[option]:
        raise Conflict(f"{option} is set both in [state] and in {path}. Keep one.")
    for name in map(str, given[option]):
        if not _ENVIRONMENT.fullmatch(name) or name == "__env__":
            raise Conflict(f"{path}: {option} cannot have an environment named {name[:100]!r}.")
    return {str(name): _located(entries, path.parent) for name, entries in given[option].items()}


def _located(entries: list[str], start: Path) -> list[Root]:
    found: list[Root] = []
    for entry in filter(None, entries):
        repository = Repository.parse(entry)
        found += [repository] if repository else engine.expand_root(str(start / entry))
    return found
