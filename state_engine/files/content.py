"""The content of a managed file, compared in blocks and shown as a bounded diff."""

from io import BytesIO
from pathlib import Path
from typing import BinaryIO

# A path stands for a file that is copied as it is, so that it is never held in memory.
Content = bytes | Path

MAX_DIFF_INPUT_BYTES = 2**20
MAX_DIFF_INPUT_LINES = 5000
MAX_DIFF_CHARACTERS = 64 * 1024
_BLOCK = 256 * 1024


def open_content(content: Content) -> BinaryIO:
    return BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def has_content(path: Path, content: Content) -> bool:
    with path.open("rb") as old, open_content(content) as new:
        while block := old.read(_BLOCK):
            if block != new.read(_BLOCK):
                return False
        return not new.read(1)


def describe_change(path: Path, content: Content) -> str:
    from difflib import unified_diff

    sides = []
    for side in (path, content):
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
        return f"{diff[:MAX_DIFF_CHARACTERS]}\n[{len(diff) - MAX_DIFF_CHARACTERS} characters left out]"
    return diff
