"""The owner, group and mode that a state asks for."""

import os
from typing import Any, NamedTuple

from state_engine.errors import Missing
from state_engine.files.forecast import Entry, Kind
from state_engine.plugin import Context
from state_engine.system import accounts


class Access(NamedTuple):
    """Whatever is None stays as it is."""

    uid: int | None = None
    gid: int | None = None
    mode: int | None = None
    user: str | int | None = None
    group: str | int | None = None

    def for_parents(self, mode: int | None = None) -> "Access":
        """The same owner, and unless given a mode that lets whoever may use a file reach it."""
        if mode is None and self.mode is not None:
            search = sum(1 << shift for shift in (0, 3, 6) if self.mode >> shift & 0o7)
            mode = self.mode & 0o777 | search | 0o700
        return self._replace(mode=mode)

    def changes(self, current: Entry | None) -> dict[str, Any]:
        """How this differs from an existing entry, or from a new one made by this process."""
        changes: dict[str, Any] = {}
        if self.uid is not None and self.uid != (current.uid if current else os.geteuid()):
            changes["user"] = self.user
        if self.gid is not None and self.gid != (current.gid if current else os.getegid()):
            changes["group"] = self.group
        if self.mode is not None and not (
            current and (current.mode == self.mode or current.kind is Kind.LINK)
        ):
            changes["mode"] = f"{self.mode:04o}"
        return changes

    def over(self, old: Entry) -> Entry:
        uid, gid = old.uid if self.uid is None else self.uid, old.gid if self.gid is None else self.gid
        # A setuid bit is not handed on to a new owner.
        kept = (
            old.mode if (uid, gid) == (old.uid, old.gid) or old.kind is not Kind.FILE else old.mode & 0o1777
        )
        return old._replace(uid=uid, gid=gid, mode=kept if self.mode is None else self.mode)


def access_for(
    context: Context, user: str | int | None = None, group: str | int | None = None, mode: int | None = None
) -> Access:
    uid, gid = user, group
    if isinstance(uid, str):
        account = accounts.user(context, uid)
        if account is None and not uid.isdecimal():
            raise Missing(f"The user {user} does not exist")
        uid = account.uid if account else int(uid)
    if isinstance(gid, str):
        found = accounts.group(context, gid)
        if found is None and not gid.isdecimal():
            raise Missing(f"The group {group} does not exist")
        gid = found.gid if found else int(gid)
    return Access(uid, gid, mode, user, group)
