"""Reading sysfs, where any attribute may be missing or unreadable.

A scan makes thousands of these calls, and pathlib's own would double its time.
"""

import os
import re
from pathlib import Path

REAL = Path("/sys")


def text(path: Path | str) -> str | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read().decode(errors="replace").replace("\0", "").strip() or None
    except OSError:
        return None


def number(path: Path | str) -> int | None:
    try:
        return int(text(path) or "")
    except ValueError:
        return None


def link_text(path: Path | str) -> str | None:
    try:
        return os.readlink(path)  # noqa: PTH115
    except OSError:
        return None


def link_name(path: Path | str) -> str | None:
    """The last part of a link's text, such as a driver's name. Its target need not exist."""
    return (link_text(path) or "").rstrip("/").rpartition("/")[2] or None


def entries(folder: Path, pattern: str = ".*") -> list[Path]:
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    return [folder / name for name in sorted(filter(re.compile(pattern).fullmatch, names))]


def proc(root: Path) -> Path:
    """The procfs that belongs with a sysfs: the folder beside it."""
    return root.parent / "proc"


def boot_id(root: Path) -> str:
    """Empty if the machine has none."""
    return text(proc(root) / "sys/kernel/random/boot_id") or ""
