"""The content of a managed file, compared in blocks and shown as a bounded diff."""

import os
from abc import ABC, abstractmethod
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from state_engine.errors import StateFailed
from state_engine.files.forecast import Entry

MAX_DIFF_INPUT_BYTES = 2**20
MAX_DIFF_INPUT_LINES = 5000
MAX_DIFF_CHARACTERS = 64 * 1024
MAX_TEXT_BYTES = 64 * 2**20
HIDDEN_DIFF = "<show_changes=False>"
_BLOCK = 256 * 1024


class Remote(ABC):
    """Content that is fetched only if its checksum cannot answer."""

    checksum: tuple[str, str] | None

    @abstractmethod
    def fetch(self) -> Path: ...


# A path stands for a file that is copied as it is, so that it is never held in memory.
Content = bytes | Path | Remote


def open_content(content: Content) -> BinaryIO:
    if isinstance(content, bytes):
        return BytesIO(content)
    return (content if isinstance(content, Path) else content.fetch()).open("rb")


def digest(content: Content, algorithm: str) -> str:
    from hashlib import file_digest

    if isinstance(content, Remote) and content.checksum and content.checksum[0] == algorithm:
        return content.checksum[1]
    with open_content(content) as stream:
        return str(file_digest(stream, algorithm).hexdigest())  # type: ignore[call-overload]


def holds(entry: Entry, content: Content) -> bool:
    if isinstance(content, bytes) and isinstance(entry.data, str) and len(content) < _BLOCK:
        descriptor = os.open(entry.data, os.O_RDONLY)  # The commonest case, without a file object's cost.
        try:
            return os.read(descriptor, len(content) + 1) == content
        finally:
            os.close(descriptor)
    if isinstance(content, Remote) and content.checksum:
        return digest(entry.content, content.checksum[0]) == content.checksum[1]
    with open_content(entry.content) as old, open_content(content) as new:
        while block := old.read(_BLOCK):
            if block != new.read(_BLOCK):
                return False
        return not new.read(1)


def read_whole(content: Content, name: str) -> bytes:
    with open_content(content) as stream:
        data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise StateFailed(f"{name} is larger than {MAX_TEXT_BYTES >> 20} MiB, the most that is read as text")
    return data


def describe_change(old: Content, new: Content) -> str:
    from difflib import unified_diff

    sides = []
    for side in (old, new):
        if isinstance(side, Remote):
            return "<replaced by a download>"
        with open_content(side) as stream:
            data = stream.read(MAX_DIFF_INPUT_BYTES + 1)
        # difflib's time grows with the square of the number of lines.
        if len(data) > MAX_DIFF_INPUT_BYTES or len(lines := data.splitlines(True)) > MAX_DIFF_INPUT_LINES:
            return "<too large for a diff>"
        if b"\0" in data:
            return "<binary content>"
        sides.append([line.decode(errors="backslashreplace") for line in lines])
    diff = "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in unified_diff(sides[0], sides[1])
    )
    if len(diff) > MAX_DIFF_CHARACTERS:
        # Cut at a line end, since half a secret would not be recognised and masked.
        kept = diff[: diff.rfind("\n", 0, MAX_DIFF_CHARACTERS) + 1]
        return f"{kept}[{len(diff) - len(kept)} characters left out]"
    return diff
