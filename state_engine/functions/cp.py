"""Lists and reads the file roots."""

from pathlib import Path

from state_engine.minion import Minion
from state_engine.source import read_text


def locate(minion: Minion, path: str, env: str) -> Path | None:
    from state_engine.files.sources import parse_url

    url = parse_url(path)
    if url.scheme == "remote":
        raise ValueError("only a state downloads; use a salt:// source or a path")
    if url.scheme == "salt":
        return minion.roots.find(url.env or env, url.path)
    return Path(url.path) if Path(url.path).is_file() else None


def list_states(minion: Minion, saltenv: str | None = None) -> list[str]:
    return list(minion.roots.sls_names(saltenv or minion.env))


def _listed(minion: Minion, saltenv: str | None, prefix: str, *, folders: bool) -> list[str]:
    folder = prefix.strip("/").rpartition("/")[0]
    found = minion.roots.walk(saltenv or minion.env, folder)
    names = (f"{folder}/{name}".lstrip("/") for name, path in found.items() if path.is_dir() == folders)
    return [name for name in names if name.startswith(prefix.strip("/"))]


def list_master(minion: Minion, saltenv: str | None = None, prefix: str = "") -> list[str]:
    return _listed(minion, saltenv, prefix, folders=False)


def list_master_dirs(minion: Minion, saltenv: str | None = None, prefix: str = "") -> list[str]:
    return _listed(minion, saltenv, prefix, folders=True)


def cache_file(minion: Minion, path: str, saltenv: str | None = None) -> str:
    return str(locate(minion, path, saltenv or minion.env) or "")


def get_file_str(minion: Minion, path: str, saltenv: str | None = None) -> str | bool:
    found = locate(minion, path, saltenv or minion.env)
    return read_text(found, path) if found else False


FUNCTIONS = [list_states, list_master, list_master_dirs, cache_file, get_file_str]
