"""The owner, group and mode that a state asks for."""

import grp
import os
import pwd
import stat
from pathlib import Path
from typing import Any

from state_engine.plugin import Missing


class Access:
    """Whatever is None stays as it is."""

    def __init__(self, user: str | int | None, group: str | int | None, mode: int | None) -> None:
        self.user, self.group, self.mode = user, group, mode
        try:
            self.uid = pwd.getpwnam(user).pw_uid if isinstance(user, str) else user
        except KeyError:
            raise Missing(f"The user {user} does not exist") from None
        try:
            self.gid = grp.getgrnam(group).gr_gid if isinstance(group, str) else group
        except KeyError:
            raise Missing(f"The group {group} does not exist") from None

    def for_parents(self) -> "Access":
        """The same owner, and a mode that lets whoever may use a file reach it."""
        if self.mode is None:
            return self
        search = sum(1 << shift for shift in (0, 3, 6) if self.mode >> shift & 0o7)
        return Access(self.uid, self.gid, self.mode & 0o777 | search | 0o700)

    def changes(self, current: os.stat_result | None) -> dict[str, Any]:
        """How this differs from an existing file, or from a new one made by this process."""
        changes: dict[str, Any] = {}
        if self.uid not in (None, current.st_uid if current else os.geteuid()):
            changes["user"] = self.user
        if self.gid not in (None, current.st_gid if current else os.getegid()):
            changes["group"] = self.group
        if self.mode not in (None, stat.S_IMODE(current.st_mode) if current else None):
            changes["mode"] = f"{self.mode:04o}"
        return changes

    def apply(self, target: Path | int, like: os.stat_result | None = None) -> None:
        """Sets a path or a descriptor, taking what the state leaves open from `like`."""
        current = os.stat(target)  # noqa: PTH116
        like = like or current
        owner = (like.st_uid if self.uid is None else self.uid, like.st_gid if self.gid is None else self.gid)
        if owner != (current.st_uid, current.st_gid):
            os.chown(target, *owner)
        mode = self.mode
        if mode is None and like is not current:
            # A setuid bit is not handed on to a new owner.
            mode = like.st_mode & (0o7777 if owner == (like.st_uid, like.st_gid) else 0o777)
        if mode is not None:
            # After chown, which clears the setuid and setgid bits.
            os.chmod(target, mode)  # noqa: PTH101
