"""The states that care only whether a path exists, and as what."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from state_engine.files.access import access_for
from state_engine.files.forecast import Kind
from state_engine.files.values import AbsolutePath, Mode, Owner
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed


@dataclass(kw_only=True, eq=False, repr=False)
class Exists(State):
    name: AbsolutePath

    def plan(self, context: Context) -> Plan | Outcome:
        if not context.forecast.entry(self.name):
            raise Missing(f"{self.name} does not exist")
        return Outcome(f"{self.name} exists")


class NotThere(Exists):
    def plan(self, context: Context) -> Outcome:
        if context.forecast.entry(self.name):
            raise StateFailed(f"{self.name} exists")
        return Outcome(f"{self.name} does not exist")


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(State):
    name: AbsolutePath

    def __post_init__(self) -> None:
        path = Path(self.name)
        if not path.name or ".." in path.parts:
            raise ValueError("file.absent does not remove '/' or a path that holds '..'.")

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        draft.remove(self.name)
        draft.changes["removed"] = self.name
        return draft.plan(f"remove {self.name}", otherwise=f"{self.name} is already absent")


@dataclass(kw_only=True, eq=False, repr=False)
class Touch(State):
    name: AbsolutePath
    atime: int | None = None
    mtime: int | None = None
    makedirs: bool = False

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        if draft.view.entry(self.name):
            draft.changes["touched"] = self.name
        else:
            draft.folder_for(self.name, makedirs=self.makedirs)
            draft.write(self.name, b"")
            draft.changes["new"] = self.name
        draft.then(partial(self._set_times, draft.real(self.name)))
        return draft.plan(f"touch {self.name}")

    def _set_times(self, path: str) -> None:
        os.utime(path, follow_symlinks=False)
        if (self.atime, self.mtime) != (None, None):
            now = os.lstat(path).st_mtime
            times = now if self.atime is None else self.atime, now if self.mtime is None else self.mtime
            os.utime(path, times, follow_symlinks=False)


@dataclass(kw_only=True, eq=False, repr=False)
class Symlink(State):
    ignored = ("atomic", "disallow_copy_and_unlink")
    unsupported = ("inherit_user_and_group",)

    name: AbsolutePath
    target: str
    user: Owner | None = None
    group: Owner | None = None
    # For the folders that `makedirs` makes.
    mode: Mode | None = None
    makedirs: bool = False
    force: bool = False
    backupname: str | None = None

    def plan(self, context: Context) -> Plan | Outcome:
        draft, access = context.draft(), access_for(context, self.user, self.group)
        old = draft.view.entry(self.name, follow=False)
        if old and old.kind is Kind.LINK and old.data == self.target:
            draft.changes |= draft.own(self.name, access, follow=False)
            return draft.plan(f"update {self.name}", otherwise=f"{self.name} already leads to {self.target}")
        if old and old.kind is not Kind.LINK:
            if self.backupname:
                draft.back_up(self.name, str(Path(self.name).parent / self.backupname), force=self.force)
            elif not self.force:
                raise StateFailed(f"{self.name} is {old.kind.value}, and neither force nor backupname is set")
            elif old.kind is Kind.DIRECTORY:
                draft.remove(self.name)
        draft.folder_for(
            self.name, makedirs=self.makedirs, access=access._replace(mode=self.mode).for_parents()
        )
        draft.link(self.name, self.target, access)
        draft.changes["new"] = self.name
        return draft.plan(f"link {self.name} to {self.target}")
