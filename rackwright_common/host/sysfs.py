"""Reading sysfs, where any attribute may be missing or unreadable."""

import re
from pathlib import Path

REAL = Path("/sys")


def text(path: Path) -> str | None:
    try:
        return path.read_bytes().decode(errors="replace").replace("\0", "").strip() or None
    except OSError:
        return None


def number(path: Path) -> int | None:
    try:
        return int(text(path) or "")
    except ValueError:
        return None


def link_name(path: Path) -> str | None:
    """The last part of a link's text, such as a driver's name. Its target need not exist."""
    try:
        return path.readlink().name
    except OSError:
        return None


def entries(folder: Path, pattern: str = ".*") -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if re.fullmatch(pattern, entry.name))
    except OSError:
        return []


def proc(root: Path) -> Path:
    """The procfs that belongs with a sysfs: the folder beside it."""
    return root.parent / "proc"
