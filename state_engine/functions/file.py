"""Reads this machine's files, and works on paths."""

import glob
import os
import posixpath
import re
from pathlib import Path
from typing import Any

from state_engine.files.content import digest, read_whole
from state_engine.minion import Minion


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Unlike Path's, it lets an unknown user pass.


def join(minion: Minion, *parts: str) -> str:
    return posixpath.join(*parts)


def dirname(minion: Minion, path: str) -> str:
    return posixpath.dirname(path)


def basename(minion: Minion, path: str) -> str:
    return posixpath.basename(path)


def normpath(minion: Minion, path: str) -> str:
    return posixpath.normpath(path)


def file_exists(minion: Minion, path: str) -> bool:
    return _path(path).is_file()


def directory_exists(minion: Minion, path: str) -> bool:
    return bool(path) and _path(path).is_dir()


def is_link(minion: Minion, path: str) -> bool:
    return _path(path).is_symlink()


def path_exists_glob(minion: Minion, path: str) -> bool:
    return bool(glob.glob(str(_path(path))))  # noqa: PTH207


def readlink(minion: Minion, path: str, canonicalize: bool = False) -> str:
    return str(_path(path).resolve() if canonicalize else _path(path).readlink())


def readdir(minion: Minion, path: str) -> list[str]:
    return [".", "..", *sorted(each.name for each in _path(path).iterdir())]


def read(minion: Minion, path: str, binary: bool = False) -> str | bytes:
    data = read_whole(_path(path), path)
    return data if binary else data.decode(errors="replace")


def contains(minion: Minion, path: str, text: Any) -> bool:
    return file_exists(minion, path) and str(text).strip() in str(read(minion, path))


def contains_regex(minion: Minion, path: str, regex: str, lchar: str = "") -> bool:
    lines = str(read(minion, path)).splitlines(keepends=True) if file_exists(minion, path) else []
    return any(re.search(regex, line.lstrip(lchar)) for line in lines)


def search(
    minion: Minion, path: str, pattern: str, ignore_if_missing: bool = False, multiline: bool = False
) -> bool:
    if ignore_if_missing and not file_exists(minion, path):
        return False
    return re.search(pattern, str(read(minion, path)), re.MULTILINE) is not None


def get_mode(minion: Minion, path: str) -> str:
    return f"{_path(path).stat().st_mode & 0o7777:04o}"


def get_user(minion: Minion, path: str) -> str:
    return _path(path).owner()


def get_group(minion: Minion, path: str) -> str:
    return _path(path).group()


def get_hash(minion: Minion, path: str, form: str = "sha256") -> str:
    return digest(_path(path), form)


FUNCTIONS = [
    join, dirname, basename, normpath, file_exists, directory_exists, is_link, path_exists_glob, readlink,
    readdir, read, contains, contains_regex, search, get_mode, get_user, get_group, get_hash,
]  # fmt: skip
