"""file.recurse."""

import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from state_engine.files.access import Access, access_for
from state_engine.files.content import HIDDEN_DIFF, Content, describe_change, holds, open_content
from state_engine.files.draft import Draft
from state_engine.files.forecast import Kind
from state_engine.files.sources import Sourced, Url, Urls
from state_engine.files.values import KEEP, AbsolutePath, Mode, ModeOrKeep, Owner, Patterns
from state_engine.plugin import Context, Outcome, Plan, StateFailed
from state_engine.states.file.directories import clean


@dataclass(kw_only=True, eq=False, repr=False)
class Recurse(Sourced):
    ignored = ("sym_mode", "makedirs")
    unsupported = ("mode", "backup")

    name: AbsolutePath
    source: Urls
    user: Owner | None = None
    group: Owner | None = None
    dir_mode: Mode | None = None
    file_mode: ModeOrKeep | None = None
    clean: bool = False
    replace: bool = True
    include_empty: bool = False
    include_pat: Patterns | None = None
    exclude_pat: Patterns | None = None
    maxdepth: int | None = None
    keep_symlinks: bool = False
    force_symlinks: bool = False
    show_changes: bool = True

    def __post_init__(self) -> None:
        if not self.source or any(url.scheme != "salt" for url in self.source):
            raise ValueError("The source of file.recurse must start with salt://.")

    def variables(self) -> dict[str, Any]:
        mode = None if self.file_mode in (None, KEEP) else f"{self.file_mode:04o}"
        return {"user": self.user, "group": self.group, "mode": mode, "attrs": None}

    def plan(self, context: Context) -> Plan | Outcome:
        draft, top = context.draft(), self.name.rstrip("/")
        owner = access_for(context, self.user, self.group)
        folders = owner._replace(mode=self.dir_mode)
        url, listed = self._listing(context)
        files = {name: path for name, path in listed.items() if not self._is_folder(path)}
        wanted = {name for name in listed if name not in files and self.include_empty}
        wanted |= {str(folder) for name in [*files, *wanted] for folder in Path(name).parents}
        draft.folder_for(self.name, makedirs=True, access=folders)
        for name in ["", *sorted(wanted - {"."})]:
            self._folder(draft, f"{top}/{name}".rstrip("/") or "/", folders, inner=bool(name))
        for name, path in files.items():
            if self.keep_symlinks and path.is_symlink():
                self._link(draft, f"{top}/{name}", str(path.readlink()), owner)
            else:
                self._file(draft, f"{top}/{name}", _inside(url, name), owner)
        if self.clean and (removed := clean(draft, top, [*files, *wanted], self.exclude_pat)):
            draft.changes["removed"] = removed
        return draft.plan(f"update {self.name}", otherwise=f"{self.name} is already as declared")

    def _is_folder(self, path: Path) -> bool:
        return path.is_dir() and not (self.keep_symlinks and path.is_symlink())

    def _listing(self, context: Context) -> tuple[Url, dict[str, Path]]:
        roots = context.minion.roots
        for url in self.source:
            if roots.have(url.env or context.env, url.path):
                listed = roots.walk(url.env or context.env, url.path, keep_links=self.keep_symlinks)
                return url, {name: path for name, path in listed.items() if self._takes(name)}
        names = " or ".join(url.text for url in self.source)
        raise StateFailed(f"No directory {names} in environment {context.env!r}")

    def _takes(self, name: str) -> bool:
        if self.maxdepth is not None and name.count("/") > self.maxdepth:
            return False
        if self.exclude_pat and self.exclude_pat.search(name):
            return False
        return not self.include_pat or bool(self.include_pat.search(name))

    def _folder(self, draft: Draft, path: str, access: Access, *, inner: bool) -> None:
        # Below the top, a link could be a user's way to have root write elsewhere.
        old = draft.view.entry(path, follow=not inner)
        if old and old.kind is not Kind.DIRECTORY:
            if not (inner and self.clean):
                raise StateFailed(f"{path} is {old.kind.value}, not a directory")
            draft.remove(path)
        if not (old and old.kind is Kind.DIRECTORY):
            draft.mkdir(path, access)
            draft.changes[path] = {"directory": "new"}
        elif changes := draft.own(path, access):
            draft.changes[path] = changes

    def _link(self, draft: Draft, path: str, target: str, access: Access) -> None:
        old = draft.view.entry(path, follow=False)
        if old and old.kind is not Kind.LINK:
            if not self.force_symlinks:
                raise StateFailed(f"{path} is {old.kind.value}, and force_symlinks is not set")
            draft.remove(path)
        if not (old and old.kind is Kind.LINK and old.data == target):
            draft.link(path, target, access)
            draft.changes[path] = {"new": path}

    def _file(self, draft: Draft, path: str, url: Url, owner: Access) -> None:
        found = self.find(draft.context, (url,))
        access = owner._replace(mode=found.mode() if self.file_mode == KEEP else self.file_mode)
        content = found.content
        if self.template and not _is_binary(content):
            content = self.rendered(draft.context, found, name=path).encode()
        old = draft.view.entry(path, follow=False)
        if old and old.kind is Kind.DIRECTORY and not self.clean:
            raise StateFailed(f"{path} is a directory, not a file")
        if not old or old.kind is not Kind.FILE:
            draft.remove(path)
            draft.write(path, content, access, follow=False)
            changes = {"diff": "New file", **access.changes(None)}
        elif self.replace and not holds(old, content):
            diff = describe_change(old.content, content) if self.show_changes else HIDDEN_DIFF
            draft.write(path, content, access, follow=False)
            changes = {"diff": diff, **access.changes(old)}
        else:
            changes = draft.own(path, access)
        if changes:
            draft.changes[path] = changes

    def check_sources(self, context: Context) -> None:
        url, listed = self._listing(context)
        for name, path in listed.items() if self.template else ():
            if path.is_file() and not (path.is_symlink() or _is_binary(path)):
                self.rendered(context, self.find(context, (_inside(url, name),)), name=f"{self.name}/{name}")


def _inside(url: Url, name: str) -> Url:
    path = posixpath.join(url.path, name)
    return url._replace(text=f"salt://{path}", path=path)


def _is_binary(content: Content) -> bool:
    """Such as an image among the templates. A template saved as UTF-16 is not, and gets its error."""
    with open_content(content) as stream:
        start = stream.read(8192)
    return b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff"))
