"""The machine as it would be after the changes that have been planned so far."""

import os
import stat
from collections.abc import Callable, Hashable, Iterator
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from state_engine.errors import StateFailed

if TYPE_CHECKING:
    from state_engine.files.content import Content

_T = TypeVar("_T")
_MOST_LINKS = 40


class Kind(Enum):
    FILE = "a file"
    DIRECTORY = "a directory"
    LINK = "a symbolic link"
    SPECIAL = "a device, socket or pipe"


_KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.DIRECTORY, stat.S_IFLNK: Kind.LINK}


class Entry(NamedTuple):
    kind: Kind
    mode: int
    uid: int
    gid: int
    # What a file holds; as text, the path on disk that holds it. For a link, its target.
    data: "Content | str" = b""

    @property
    def content(self) -> "Content":
        return Path(self.data) if isinstance(self.data, str) else self.data


def _on_disk(path: str, *, follow: bool) -> Entry | None:
    try:
        status = os.stat(path, follow_symlinks=follow)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), Kind.SPECIAL)
    data = os.readlink(path) if kind is Kind.LINK else path  # noqa: PTH115
    return Entry(kind, stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, data)


class Forecast:
    """A layer of expected changes over another, or over the disk. In a real run the lowest stays empty."""

    def __init__(self, below: "Forecast | None" = None) -> None:
        self._below = below
        # Something was planned whose effects nobody can tell, such as a command.
        self.uncertain = False
        self.changed = False
        # Users, packages, services and the like, under keys such as ("user", name).
        self.facts: dict[Hashable, Any] = {}
        self._entries: dict[str, dict[str, Entry | None]] = {}
        # The paths under which nothing from a lower layer is left.
        self._cleared: set[str] = set()
        self._log: list[tuple[str, Entry | None, bool]] = []

    def expect(self, effects: "Forecast | None") -> None:
        self.changed = True
        self.uncertain |= effects is None or effects.uncertain
        if effects:
            self.facts |= effects.facts
            for path, entry, clear in effects._log:
                self.put(path, entry, clear=clear)

    def fact(self, key: Hashable, ask: Callable[[], _T]) -> _T:
        if key in self.facts:
            expected: _T = self.facts[key]
            return expected
        return self._below.fact(key, ask) if self._below else ask()

    def expected(self) -> list[Any]:
        """The value of every fact, also those that a higher layer has overruled."""
        return [*(self._below.expected() if self._below else ()), *self.facts.values()]

    def put(self, path: str, entry: Entry | None, *, clear: bool = True) -> None:
        """`path` is resolved. Without `clear`, a directory keeps what it holds."""
        self._log.append((path, entry, clear))
        folder, _, name = path.rpartition("/")
        self._entries.setdefault(folder, {})[name] = entry
        if clear:
            self._cleared.add(path)
            doomed = [path]
            while doomed:
                folder = doomed.pop()
                doomed += (f"{folder}/{name}" for name in self._entries.pop(folder, ()))

    def _is_disk(self) -> bool:
        return not self._entries and (self._below is None or self._below._is_disk())

    def _hides(self, folder: str) -> bool:
        while folder and folder not in self._cleared:
            folder = folder.rpartition("/")[0]
        return bool(folder)

    def _at(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        if name in self._entries.get(folder, ()):
            return self._entries[folder][name]
        if self._cleared and self._hides(folder):
            return None
        return self._below._at(path) if self._below else _on_disk(path, follow=False)

    def resolve(self, path: str, *, follow: bool = True, to_change: bool = False) -> str:
        """The path without links in it; without `follow`, its last part may still be one."""
        done, links = "", 0
        parts = [part for part in reversed(path.split("/")) if part not in ("", ".")]
        while parts:
            part = parts.pop()
            entry = None if part == ".." else self._at(f"{done}/{part}")
            if entry and entry.kind is Kind.LINK and (parts or follow):
                if (links := links + 1) > _MOST_LINKS:
                    raise StateFailed(f"The symbolic links in {path} form a loop")
                if to_change and entry.uid not in (0, os.geteuid()):
                    self._refuse_borrowed_rights(f"{done}/{part}", entry.uid)
                done = "" if str(entry.data).startswith("/") else done
                parts += (each for each in reversed(str(entry.data).split("/")) if each not in ("", "."))
            else:
                done = done.rpartition("/")[0] if part == ".." else f"{done}/{part}"
        return done or "/"

    def _refuse_borrowed_rights(self, link: str, uid: int) -> None:
        """A user's link must not have us change what that user could not."""
        target = folder = self.resolve(link)
        while not (holder := self.entry((folder := folder.rpartition("/")[0]) or "/")):
            pass
        if uid not in (holder.uid, (self.entry(target) or holder).uid):
            raise StateFailed(
                f"{link} is a link of user {uid} to {target}, which that user does not own."
                " Name the real path, or give the link to root"
            )

    def entry(self, path: str, *, follow: bool = True) -> Entry | None:
        if self._is_disk():
            return _on_disk(path.rstrip("/") or "/", follow=follow)
        return self._at(self.resolve(path, follow=follow))

    def is_a(self, path: str, kind: Kind) -> bool:
        entry = self.entry(path)
        return entry is not None and entry.kind is kind

    def names(self, folder: str) -> list[str]:
        """What a directory holds, sorted."""
        return (
            sorted(self._names(self.resolve(folder).rstrip("/"))) if self.is_a(folder, Kind.DIRECTORY) else []
        )

    def _names(self, folder: str) -> set[str]:
        names: set[str] = set()
        if not self._hides(folder):
            names = self._below._names(folder) if self._below else set(os.listdir(folder or "/"))  # noqa: PTH208
        own = self._entries.get(folder, {})
        return {name for name in names | set(own) if own.get(name, True)}

    def walk(self, folder: str, depth: int | None = None) -> Iterator[tuple[str, Entry]]:
        """Everything below, by its path from there, each directory first. No link is followed."""
        for name in self.names(folder):
            if entry := self.entry(f"{folder}/{name}", follow=False):
                yield name, entry
                if entry.kind is Kind.DIRECTORY and depth != 0:
                    inner = self.walk(f"{folder}/{name}", depth and depth - 1)
                    yield from ((f"{name}/{path}", each) for path, each in inner)
