"""Reading roots into a manifest and contents, within limits and never beyond the roots."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rackwright_common.errors import Conflict
from state_api.host.layout import USUAL_MODE
from state_engine.roots import NOT_SERVED

MAX_FILES = 20_000
MAX_FILE_BYTES = 4 * 2**20


class Folder(NamedTuple):
    path: Path
    top: Path  # Links may lead anywhere below it: the top of a git checkout, or the folder itself.


@dataclass
class Tree:
    manifest: dict[str, dict[str, str]] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)


class Reader:
    """Nothing below a path in `private` is read, unless a root of its own lies deeper."""

    def __init__(
        self, option: str, most_bytes: int, private: Mapping[Path, str], follows_links: bool
    ) -> None:
        self._option, self._most_bytes, self._follows_links = option, most_bytes, follows_links
        self._private = {path.resolve(): what for path, what in private.items()}
        self._tops: list[Path] = []
        self._roots: set[Path] = set()
        self._size = self._count = 0

    def read(self, roots: Mapping[str, Sequence[Folder]]) -> Tree:
        tree = Tree()
        self._tops = [folder.top.resolve() for folders in roots.values() for folder in folders]
        self._roots = {folder.path.resolve() for folders in roots.values() for folder in folders}
        try:
            for environment, folders in roots.items():
                files = tree.manifest[environment] = {}
                for folder in folders:
                    self._check(folder.path)
                    for name, path in self._walk(folder.path, "", ()):
                        if name not in files:
                            files[name] = "" if name.endswith("/") else self._add(tree, path)
                _check_kinds(files, environment)
        except OSError as error:
            raise Conflict(
                f"Cannot read {error.filename}: {error.strerror}. "
                f"See {self._option} in [state] or the master file."
                + " A git repository here is file:///PATH#REF:FOLDER."
                * ("#" in str(error.filename))
            ) from error
        return tree

    def _add(self, tree: Tree, path: Path) -> str:
        if (status := path.stat()).st_size > MAX_FILE_BYTES:
            raise Conflict(f"{path} is over the tree's limit of {MAX_FILE_BYTES // 2**20} MiB a file.")
        digest = hashlib.sha256(content := path.read_bytes()).hexdigest()
        self._size += len(content) * (digest not in tree.contents)
        if self._size > self._most_bytes:
            raise Conflict(f"The {self._option} hold more than {self._most_bytes // 2**20} MiB.")
        tree.contents[digest], mode = content, status.st_mode & 0o777
        return digest if mode == USUAL_MODE else f"{digest}:{mode:o}"

    def _walk(self, folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
        above = (*above, folder.resolve())
        # Editors leave dangling links as locks.
        entries = [each for each in sorted(folder.iterdir()) if each.name not in NOT_SERVED and each.exists()]
        if (count := self._count + len(entries)) > MAX_FILES:
            raise Conflict(f"The {self._option} hold more than {MAX_FILES} files and folders.")
        self._count = count
        if prefix and not entries:
            yield prefix, folder
        for entry in entries:
            if not entry.name.isprintable():
                raise Conflict(f"The name of {str(entry)!r} holds a character that is not printable UTF-8.")
            if entry.is_symlink() or above[-1] / entry.name in self._private:
                self._check(entry)
            if entry.is_file():
                yield prefix + entry.name, entry
            elif entry.is_dir() and entry.resolve() not in above:
                yield from self._walk(entry, f"{prefix}{entry.name}/", above)

    def _check(self, path: Path) -> None:
        real = path.resolve()
        if not (self._follows_links or any(real.is_relative_to(top) for top in self._tops)):
            raise Conflict(f"{path} links outside the tree. Add its folder to {self._option}.")
        for each in (real, *real.parents):
            if each in self._private:
                raise Conflict(
                    f"{path} is {self._private[each]}, but every host can read the {self._option}."
                )
            if each in self._roots or each in self._tops:
                return


def _check_kinds(files: Mapping[str, str], environment: str) -> None:
    for name in files:
        while name := name.rpartition("/")[0]:
            if name in files:
                raise Conflict(
                    f"In the environment {environment}, {name} is a file in one root and a folder in another."
                )
