"""file.copy and file.rename."""

from dataclasses import dataclass
from pathlib import Path

from state_engine.files.access import Access, access_for
from state_engine.files.content import holds
from state_engine.files.draft import Draft
from state_engine.files.forecast import Entry, Kind
from state_engine.files.values import AbsolutePath, Mode, Owner
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed


@dataclass(kw_only=True, eq=False, repr=False)
class _Move(State):
    name: AbsolutePath
    source: AbsolutePath
    force: bool = False
    makedirs: bool = False

    def check_apart(self, draft: Draft, path: str, *, follow: bool) -> None:
        """Making room for the one would otherwise destroy the other."""
        source, path = draft.view.resolve(self.source, follow=follow), draft.view.resolve(path, follow=False)
        if Path(source).is_relative_to(path) or Path(path).is_relative_to(source):
            raise StateFailed(f"One of {source} and {path} holds the other")


class Rename(_Move):
    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        if not draft.view.entry(self.source, follow=False):
            return Outcome(f"{self.source} is already gone")
        if draft.view.entry(self.name, follow=False) and not self.force:
            return Outcome(f"{self.name} exists, and force is not set")
        self.check_apart(draft, self.name, follow=False)
        draft.folder_for(self.name, makedirs=self.makedirs)
        draft.remove(self.name)
        draft.move(self.source, self.name)
        draft.changes[self.name] = self.source
        return draft.plan(f"move {self.source} to {self.name}")


@dataclass(kw_only=True, eq=False, repr=False)
class Copy(_Move):
    user: Owner | None = None
    group: Owner | None = None
    mode: Mode | None = None
    dir_mode: Mode | None = None
    preserve: bool = False
    subdir: bool = False

    def plan(self, context: Context) -> Plan | Outcome:
        draft, path = context.draft(), self.name
        if not (top := draft.view.entry(self.source)):
            raise Missing(f"{self.source} does not exist")
        if self.subdir and draft.view.is_a(path, Kind.DIRECTORY):
            path = str(Path(path, Path(self.source).name))
        if draft.view.entry(path, follow=False) and not self.force:
            return Outcome(f"{path} exists, and force is not set")
        old = draft.view.entry(path, follow=False)
        sources = {"": top, **{f"/{name}": entry for name, entry in draft.view.walk(self.source)}}
        copies = {"": old, **{f"/{name}": entry for name, entry in draft.view.walk(path)}}
        if copies.keys() == sources.keys() and all(_same(copies[name], sources[name]) for name in sources):
            return Outcome(f"{path} is already a copy of {self.source}")
        self.check_apart(draft, path, follow=True)
        access = access_for(context, self.user, self.group, self.mode)
        draft.folder_for(path, makedirs=self.makedirs, access=access.for_parents(self.dir_mode))
        if old and (old.kind, top.kind) != (Kind.FILE, Kind.FILE):
            draft.remove(path)
        for name, entry in sources.items():
            self._copy(draft, entry, path + name, access._replace(mode=None) if name else access)
        draft.changes[path] = self.source
        return draft.plan(f"copy {self.source} to {path}")

    def _copy(self, draft: Draft, entry: Entry, path: str, access: Access) -> None:
        if self.preserve:
            access = Access(entry.uid, entry.gid, entry.mode)
        elif access.mode is None:
            access = access._replace(mode=entry.mode & 0o1777)
        if entry.kind is Kind.DIRECTORY:
            draft.mkdir(path, access)
        elif entry.kind is Kind.LINK:
            draft.link(path, str(entry.data), access)
        elif entry.kind is Kind.FILE:
            draft.write(path, entry.content, access, follow=False)
        else:
            raise StateFailed(f"{path} would be {entry.kind.value}, which cannot be copied")


def _same(copy: Entry | None, source: Entry) -> bool:
    if copy is None or copy.kind is not source.kind:
        return False
    return (
        holds(copy, source.content)
        if copy.kind is Kind.FILE
        else copy.kind is not Kind.LINK or copy.data == source.data
    )
