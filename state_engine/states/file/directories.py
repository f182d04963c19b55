"""file.directory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from state_engine.files.access import Access, access_for
from state_engine.files.draft import Draft
from state_engine.files.forecast import Kind
from state_engine.files.values import AbsolutePath, Mode, Owner, Patterns
from state_engine.nested import as_list
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed

_RECURSE = ("user", "group", "mode", "ignore_files", "ignore_dirs", "silent")


def _recurse(value: Any) -> frozenset[str]:
    if value is not False and not all(each in _RECURSE for each in as_list(value)):
        raise ValueError(f"it must be a list of {', '.join(_RECURSE)}.")
    return frozenset(as_list(value) if value else ())


def clean(draft: Draft, top: str, wanted: Iterable[str], spared: re.Pattern[str] | None) -> list[str]:
    """Removes what is below `top` and neither wanted, required by the state, nor spared. Lists it."""
    if (real := draft.view.resolve(top)) == "/":
        raise StateFailed("The root directory is never cleaned")
    paths = draft.context.required_paths()
    required = {draft.view.resolve(path, follow=follow) for path in paths for follow in (True, False)}
    if real in required:
        return []
    whole = {path.removeprefix(f"{real}/") for path in required if path.startswith(f"{real}/")}
    present = [name for name, _ in draft.view.walk(top)]
    kept = {*wanted, *(name for name in present if spared and spared.search(name))}
    kept |= {name for name in present if not whole.isdisjoint(_with_folders(name))}
    kept = {each for name in kept for each in _with_folders(name)}
    return [f"{top}/{name}" for name in present if name not in kept and draft.remove(f"{top}/{name}")]


def _with_folders(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[: length + 1]) for length in range(len(parts))]


@dataclass(kw_only=True, eq=False, repr=False)
class Directory(State):
    name: AbsolutePath
    user: Owner | None = None
    group: Owner | None = None
    mode: Mode | None = None
    dir_mode: Mode | None = None
    file_mode: Mode | None = None
    makedirs: bool = False
    recurse: Annotated[frozenset[str], _recurse] = frozenset()
    max_depth: int | None = None
    clean: bool = False
    exclude_pat: Patterns | None = None
    follow_symlinks: bool = False
    force: bool = False
    backupname: AbsolutePath | None = None
    allow_symlink: bool = True
    children_only: bool = False

    def __post_init__(self) -> None:
        for key in sorted({"user", "group"} & self.recurse):
            if getattr(self, key) is None:
                raise ValueError(f"'recurse' lists {key!r}, but no {key!r} is given.")

    def plan(self, context: Context) -> Plan | Outcome:
        draft, top = context.draft(), self.name.rstrip("/") or "/"
        access = access_for(
            context, self.user, self.group, self.mode if self.dir_mode is None else self.dir_mode
        )
        self._make_room(draft, top)
        if not draft.view.entry(top):
            draft.folder_for(top, makedirs=self.makedirs, access=access.for_parents())
            draft.mkdir(top, access)
            draft.changes[top] = {"directory": "new"}
            return draft.plan(f"create {top}")
        if self.clean and (removed := clean(draft, top, (), self.exclude_pat)):
            draft.changes["removed"] = removed
        if not self.children_only and (changes := draft.own(top, access)):
            draft.changes[top] = changes
        if self.recurse:
            self._descend(draft, top, access)
        return draft.plan(f"update {top}", otherwise=f"{top} is already as declared")

    def _make_room(self, draft: Draft, top: str) -> None:
        old = draft.view.entry(top, follow=False)
        if (
            not old
            or old.kind is Kind.DIRECTORY
            or (self.allow_symlink and draft.view.is_a(top, Kind.DIRECTORY))
        ):
            return
        if self.backupname:
            draft.back_up(top, self.backupname, force=self.force)
        elif self.force:
            draft.remove(top)
        else:
            raise StateFailed(f"{top} is {old.kind.value}, not a directory, and force is not set")
        draft.changes["forced"] = f"Replaced {old.kind.value}"

    def _descend(self, draft: Draft, top: str, access: Access) -> None:
        shared = access._replace(
            uid=access.uid if "user" in self.recurse else None,
            gid=access.gid if "group" in self.recurse else None,
        )
        modes = {Kind.DIRECTORY: access.mode, Kind.FILE: self.file_mode} if "mode" in self.recurse else {}
        for name, entry in list(draft.view.walk(top, self.max_depth)):
            path = f"{top.rstrip('/')}/{name}"
            kind = ((self.follow_symlinks and draft.view.entry(path)) or entry).kind
            if ("ignore_dirs" if kind is Kind.DIRECTORY else "ignore_files") in self.recurse:
                continue
            if changes := draft.own(path, shared._replace(mode=modes.get(kind)), follow=self.follow_symlinks):
                draft.changes |= (
                    {"recursion": "Changes silenced"} if "silent" in self.recurse else {path: changes}
                )
