"""Finds files in `file_roots`, and never outside them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path


class OutsideRoots(ValueError):
    def __init__(self, relative: str) -> None:
        super().__init__(f"{relative!r} leads outside the file roots.")


def check_relative(relative: str) -> None:
    if relative.startswith("/") or ".." in relative.split("/") or "\0" in relative:
        raise OutsideRoots(relative)


class Roots:
    def __init__(self, file_roots: Mapping[str, Sequence[Path]]) -> None:
        self._folders = {
            env: [Path(os.path.realpath(folder)) for folder in folders] for env, folders in file_roots.items()
        }

    @property
    def environments(self) -> list[str]:
        return list(self._folders)

    def find(self, env: str, relative: str) -> Path | None:
        """The file in the first folder that has it. A symbolic link may lead to another folder of `env`."""
        check_relative(relative)
        folders = self._folders.get(env, [])
        for folder in folders:
            path = Path(os.path.realpath(folder / relative))
            if not any(path.is_relative_to(other) for other in folders):
                raise OutsideRoots(relative)
            try:
                if path.is_file():
                    return path
            except OSError as error:
                raise ValueError(f"{relative!r} cannot be read: {error.strerror}.") from None
        return None
