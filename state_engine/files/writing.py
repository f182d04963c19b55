"""Creates directories and replaces files without ever showing a half-made one."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from state_engine.files.access import Access
from state_engine.files.content import Content, open_content
from state_engine.files.forecast import Forecast, Kind
from state_engine.plugin import Missing, StateFailed


def missing_parents(path: Path, forecast: Forecast, *, makedirs: bool) -> list[Path]:
    """The directories to make before `path`, outermost first."""
    missing: list[Path] = []
    for parent in path.parents:
        kind = forecast.kind(parent)
        if kind is Kind.DIRECTORY:
            break
        if kind is not Kind.ABSENT:
            raise StateFailed(f"{parent} is {kind.value}, not a directory")
        missing.insert(0, parent)
    if missing and not makedirs:
        raise Missing(f"The directory {path.parent} does not exist, and makedirs is not set")
    return missing


def make_directories(paths: list[Path], access: Access) -> None:
    for path in paths:
        path.mkdir(mode=0o777 if access.mode is None else 0o700)
        access.apply(path)


def replace_file(path: Path, content: Content, access: Access, old: os.stat_result | None) -> None:
    """Writes beside `path`, then renames: a reader sees the old file or the whole new one."""
    temporary = path.with_name(f".rackwright-{os.urandom(8).hex()}")
    # With no mode to set or keep, the umask and default ACLs decide, as for any new file.
    first_mode = 0o666 if old is None and access.mode is None else 0o600
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, first_mode)
    try:
        with os.fdopen(descriptor, "wb") as output, open_content(content) as stream:
            shutil.copyfileobj(stream, output)
            output.flush()
            if old:
                _copy_labels(path, descriptor)
            access.apply(descriptor, like=old)
            os.fsync(descriptor)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_labels(path: Path, descriptor: int) -> None:
    for attribute in ("security.selinux", "system.posix_acl_access"):
        # Most files have neither, and some file systems have no attributes at all.
        with suppress(OSError):
            os.setxattr(descriptor, attribute, os.getxattr(path, attribute))
