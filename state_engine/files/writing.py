"""Changes the disk without ever showing a half-made file. Paths are resolved, and no link is followed."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from state_engine.errors import StateFailed
from state_engine.files.access import Access
from state_engine.files.content import Content, open_content


@contextmanager
def _folder_of(path: str) -> Iterator[tuple[int, str]]:
    """Opens the folder part by part, so that a user who swaps one for a link cannot lead root elsewhere."""
    *parts, name = path.split("/")
    folder = os.open("/", os.O_PATH)
    try:
        for part in filter(None, parts):
            inner = os.open(part, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder, name or "."
    except OSError as error:
        raise StateFailed(f"{path} cannot be changed: {error.strerror or error}") from None
    finally:
        os.close(folder)


def _own(descriptor: int, access: Access) -> None:
    # Neither call takes a descriptor that was opened with O_PATH, but both take its name in /proc.
    status, proc = os.fstat(descriptor), f"/proc/self/fd/{descriptor}"
    target = proc if os.path.exists(proc) else descriptor  # noqa: PTH110
    if access.uid not in (None, status.st_uid) or access.gid not in (None, status.st_gid):
        os.chown(target, -1 if access.uid is None else access.uid, -1 if access.gid is None else access.gid)
    if access.mode is not None:
        os.chmod(target, access.mode)  # noqa: PTH101 - After chown, which clears the setuid and setgid bits.


def set_access(path: str, access: Access, *, link: bool = False) -> None:
    with _folder_of(path) as (folder, name):
        if link:
            owner = (-1 if each is None else each for each in (access.uid, access.gid))
            os.chown(name, *owner, dir_fd=folder, follow_symlinks=False)
            return
        how = os.O_PATH if Path("/proc/self/fd").is_dir() else os.O_RDONLY | os.O_NONBLOCK
        descriptor = os.open(name, how | os.O_NOFOLLOW, dir_fd=folder)
        try:
            _own(descriptor, access)
        finally:
            os.close(descriptor)


def make_directory(path: str, access: Access) -> None:
    with _folder_of(path) as (folder, name):
        os.mkdir(name, 0o777 if access.mode is None else 0o700, dir_fd=folder)
    set_access(path, access)


def _temporary_name() -> str:
    return f".rackwright-{os.urandom(8).hex()}"


def replace_file(path: str, content: Content, access: Access) -> None:
    """Writes beside `path`, then renames: a reader sees the old file or the whole new one."""
    temporary = _temporary_name()
    with open_content(content) as stream, _folder_of(path) as (folder, name):
        # With no mode to set or keep, the umask and default ACLs decide, as for any new file.
        first_mode = 0o666 if access.mode is None else 0o600
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, first_mode, dir_fd=folder)
        try:
            with os.fdopen(descriptor, "wb") as output:
                _copy_attributes(path, descriptor)
                _own(descriptor, access)
                shutil.copyfileobj(stream, output)
                output.flush()
                if access.mode and access.mode & 0o6000:  # Writing clears the setuid and setgid bits.
                    _own(descriptor, access)
                os.fsync(descriptor)
            try:
                os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
                # A file that is a mount point, as /etc/hosts is in a container, can only be overwritten.
                set_access(path, access)
                shutil.copyfile(Path(path).with_name(temporary), path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=folder)


def _copy_attributes(path: str, descriptor: int) -> None:
    """But not those that vouch for the old content, such as capabilities."""
    with suppress(OSError):  # There may be no old file, and some file systems have no attributes.
        for name in os.listxattr(path, follow_symlinks=False):
            if name.startswith(("security.selinux", "system.posix_acl_access", "user.")):
                with suppress(OSError):
                    os.setxattr(descriptor, name, os.getxattr(path, name, follow_symlinks=False))


def replace_link(path: str, target: str, access: Access) -> None:
    temporary = _temporary_name()
    with _folder_of(path) as (folder, name):
        os.symlink(target, temporary, dir_fd=folder)
        try:
            set_access(str(Path(path).with_name(temporary)), access, link=True)
            os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=folder)


def remove(path: str, *, directory: bool) -> None:
    with _folder_of(path) as (folder, name):
        if directory:
            shutil.rmtree(name, dir_fd=folder)
        else:
            os.unlink(name, dir_fd=folder)
