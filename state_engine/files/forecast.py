"""The file system as it would be after the changes that a dry run has planned so far."""

import os
import stat
from collections.abc import Mapping
from enum import Enum
from pathlib import Path


class Kind(Enum):
    ABSENT = "nothing"
    FILE = "a file"
    DIRECTORY = "a directory"
    SPECIAL = "a device, socket or pipe"


class Forecast:
    """In a real run nothing is ever expected, so every answer comes from the disk."""

    def __init__(self) -> None:
        self.uncertain = False
        self._expected: dict[Path, tuple[int, Kind]] = {}
        self._count = 0

    def expect(self, effects: Mapping[Path, Kind] | None) -> None:
        if effects is None:
            self.uncertain = True
            return
        for path, kind in effects.items():
            self._count += 1
            self._expected[_resolve_folder(path)] = (self._count, kind)

    def expected(self, path: Path) -> Kind | None:
        """What the plans so far leave at `path`, or None if they do not touch it."""
        if not self._expected:
            return None
        path = _resolve_folder(path)
        touched = [each for each in (path, *path.parents) if each in self._expected]
        if not touched:
            return None
        latest = max(touched, key=lambda each: self._expected[each][0])
        # Whether a folder above was removed or newly made, nothing older is left in it.
        return self._expected[path][1] if latest == path else Kind.ABSENT

    def kind(self, path: Path) -> Kind:
        """Follows symbolic links."""
        if expected := self.expected(path):
            return expected
        try:
            mode = path.stat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return Kind.ABSENT
        return Kind.FILE if stat.S_ISREG(mode) else Kind.DIRECTORY if stat.S_ISDIR(mode) else Kind.SPECIAL


def _resolve_folder(path: Path) -> Path:
    return Path(os.path.realpath(path.parent)) / path.name
