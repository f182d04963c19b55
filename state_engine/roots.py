"""Finds files in `file_roots` or `pillar_roots`, and never outside them."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

NOT_SERVED = (".git", ".hg", ".svn", "__pycache__")


class OutsideRoots(ValueError):
    def __init__(self, relative: str, hint: str = "") -> None:
        super().__init__(f"{relative!r} leads outside the file roots.{hint}")


def check_relative(relative: str) -> None:
    if relative.startswith("/") or ".." in relative.split("/") or "\0" in relative:
        raise OutsideRoots(relative)


class Roots:
    """Opens only what is asked for, so the size of the tree costs nothing."""

    def __init__(self, roots: Mapping[str, Sequence[Path]], *, follow_links: bool = False) -> None:
        self._folders = {env: [os.path.realpath(each) for each in folders] for env, folders in roots.items()}
        self._follow_links = follow_links
        self._found: dict[tuple[str, str], Path] = {}
        self._real_folder = cache(os.path.realpath)
        self._listings: dict[str, list[str]] = {}

    @property
    def environments(self) -> list[str]:
        return list(self._folders)

    @property
    def base_first(self) -> list[str]:
        return sorted(self._folders, key=lambda env: env != "base")

    def have_folder(self, name: str) -> bool:
        return any(Path(folder, name).is_dir() for folders in self._folders.values() for folder in folders)

    def find(self, env: str, relative: str) -> Path | None:
        """The file in the first folder that has it. A symbolic link may lead to another folder of `env`."""
        if found := self._found.get((env, relative)):
            return found
        check_relative(relative)
        for folder in self._folders.get(env, []):
            parent, _, name = f"{folder}/{relative}".rpartition("/")
            real = f"{self._real_folder(parent)}/{name}"
            try:
                if stat.S_ISLNK(mode := os.lstat(real).st_mode):
                    mode = os.lstat(real := os.path.realpath(real)).st_mode
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                raise ValueError(f"{relative!r} cannot be read: {error.strerror}.") from None
            if stat.S_ISREG(mode):
                self._check_inside(env, real, relative)
                return self._found.setdefault((env, relative), Path(real))
        return None

    def _check_inside(self, env: str, real: str, relative: str) -> None:
        folders = tuple(f"{folder.rstrip('/')}/" for folder in self._folders[env])
        if not (self._follow_links or f"{real}/".startswith(folders)):
            raise OutsideRoots(relative, " To follow such links, set 'fileserver_followsymlinks: true'.")

    def walk(self, env: str, prefix: str = "", *, keep_links: bool = False) -> dict[str, Path]:
        """Every file and folder below `prefix`, sorted, by its path from there."""
        check_relative(prefix)
        found: dict[str, Path] = {}
        for folder in reversed(self._folders.get(env, [])):
            found |= _descend(Path(folder, prefix), "", (), keep_links)
        return dict(sorted(found.items()))

    def have(self, env: str, folder: str) -> bool:
        check_relative(folder)
        return any(Path(root, folder).is_dir() for root in self._folders.get(env, []))

    def sls_names(self, env: str) -> list[str]:
        if env not in self._listings:
            stems = (name.removesuffix(".sls") for name in self.walk(env) if name.endswith(".sls"))
            names = (stem.removesuffix("/init").replace("/", ".") for stem in stems if "." not in stem)
            self._listings[env] = sorted(set(names))
        return self._listings[env]


def _descend(
    folder: Path, prefix: str, above: tuple[Path, ...], keep_links: bool
) -> Iterator[tuple[str, Path]]:
    real = Path(os.path.realpath(folder))
    if real in above or not folder.is_dir():
        return
    for path in folder.iterdir():
        if path.name not in NOT_SERVED:
            yield prefix + path.name, path
            if path.is_dir() and not (keep_links and path.is_symlink()):
                yield from _descend(path, f"{prefix}{path.name}/", (*above, real), keep_links)
