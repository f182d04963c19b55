"""Builds a plan step by step. Each step is recorded once, as what to do and as what to expect of it."""

import os
import shutil
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

from state_engine.errors import Missing, StateFailed
from state_engine.files import writing
from state_engine.files.access import Access
from state_engine.files.content import Content, describe_change, holds, read_whole
from state_engine.files.forecast import Entry, Forecast, Kind
from state_engine.files.values import lines_of
from state_engine.plugin import Context, Outcome, Plan
from state_engine.shell import Shell

_IRREGULAR = {
    "set": "Set",
    "run": "Ran",
    "stop": "Stopped",
    "copy": "Copied",
    "unset": "Unset",
    "hold": "Held",
}
_AS_IT_IS = Access()


def in_the_past(doing: str) -> str:
    """From "create /x" to "Created /x"."""
    verb, _, rest = doing.partition(" ")
    return f"{_IRREGULAR.get(verb) or verb.capitalize().removesuffix('e') + 'ed'} {rest}"


def _new_entry(kind: Kind, access: Access, data: Content | str = b"") -> Entry:
    os.umask(umask := os.umask(0o077))
    mode = (0o666 if kind is Kind.FILE else 0o777) & ~umask
    return access.over(Entry(kind, mode, os.geteuid(), os.getegid(), data))


class Draft:
    def __init__(self, context: Context) -> None:
        self.context = context
        # The machine after the steps so far.
        self.view = Forecast(context.forecast)
        self.changes: dict[str, Any] = {}
        self._steps: list[Callable[[], object]] = []

    def __bool__(self) -> bool:
        return bool(self._steps)

    def plan(
        self, doing: str, *, otherwise: str = "", predicted: Mapping[str, Any] | None = None
    ) -> Plan | Outcome:
        """`doing` starts with a verb, as in "create /x". Steps may still add to `changes` as they run."""
        if not self._steps:
            return Outcome(otherwise)

        def apply() -> Outcome:
            for step in self._steps:
                step()
            return Outcome(in_the_past(doing), self.changes)

        return Plan(f"Would {doing}", dict(predicted or self.changes), apply, self.view)

    def then(self, step: Callable[[], object]) -> None:
        self._steps.append(step)

    def run(self, *words: str, stdin: str | None = None, shell: Shell | None = None) -> None:
        """Say what to expect of the program with `assume`, or set `view.uncertain`."""
        self.then(partial((shell or self.context.minion.shell).check, *words, stdin=stdin))
        self.then(self.context.minion.forget)

    def assume(self, fact: Hashable, value: Any) -> None:
        self.view.facts[fact] = value

    def real(self, path: str, *, follow: bool = True) -> str:
        """Where a change of `path` would land."""
        return self.view.resolve(path, follow=follow, to_change=True)

    def folder_for(self, path: str, *, makedirs: bool, access: Access = _AS_IT_IS) -> None:
        missing: list[str] = []
        folder = parent = self.real(path, follow=False).rpartition("/")[0]
        while folder and not (entry := self.view.entry(folder)):
            missing.append(folder)
            folder = folder.rpartition("/")[0]
        if folder and entry and entry.kind is not Kind.DIRECTORY:
            raise StateFailed(f"{folder} is {entry.kind.value}, not a directory")
        if missing and not makedirs:
            raise Missing(f"The directory {parent} does not exist, and makedirs is not set")
        for each in reversed(missing):
            self.mkdir(each, access)

    def mkdir(self, path: str, access: Access = _AS_IT_IS) -> None:
        path = self.real(path)
        self.view.put(path, _new_entry(Kind.DIRECTORY, access))
        self.then(partial(writing.make_directory, path, access))

    def write(self, path: str, content: Content, access: Access = _AS_IT_IS, *, follow: bool = True) -> None:
        """What `access` leaves open is kept from the old file."""
        path = self.real(path, follow=follow)
        old = self.view.entry(path, follow=False)
        if old and old.kind is Kind.FILE:
            entry = access.over(old)._replace(data=content)
            access = Access(entry.uid, entry.gid, entry.mode)
        else:
            entry = _new_entry(Kind.FILE, access, content)
        self.view.put(path, entry)
        self.then(partial(writing.replace_file, path, content, access))

    def link(self, path: str, target: str, access: Access = _AS_IT_IS) -> None:
        path = self.real(path, follow=False)
        self.view.put(path, _new_entry(Kind.LINK, access, target))
        self.then(partial(writing.replace_link, path, target, access))

    def own(self, path: str, access: Access, *, follow: bool = True) -> dict[str, Any]:
        """Returns what that changes."""
        path = self.real(path, follow=follow)
        old = self.view.entry(path, follow=False)
        changes = access.changes(old) if old else {}
        if old and changes:
            self.view.put(path, access.over(old), clear=False)
            self.then(partial(writing.set_access, path, access, link=old.kind is Kind.LINK))
        return changes

    def remove(self, path: str) -> bool:
        path = self.real(path, follow=False)
        if path == "/":
            raise StateFailed("The root directory is never removed")
        if old := self.view.entry(path, follow=False):
            self.view.put(path, None)
            self.then(partial(writing.remove, path, directory=old.kind is Kind.DIRECTORY))
        return old is not None

    def move(self, source: str, path: str) -> None:
        source, path = self.real(source, follow=False), self.real(path, follow=False)
        top = self.view.entry(source, follow=False)
        inner = list(self.view.walk(source)) if top and top.kind is Kind.DIRECTORY else []
        self.view.put(source, None)
        self.view.put(path, top)
        for name, entry in inner:
            self.view.put(f"{path}/{name}", entry)
        self.then(partial(shutil.move, source, path))

    def back_up(self, path: str, backup: str, *, force: bool) -> None:
        if f"{self.real(path, follow=False)}/".startswith(f"{self.real(backup, follow=False).rstrip('/')}/"):
            raise StateFailed(f"The backup {backup} is, or holds, what it is to keep")
        if self.view.entry(backup, follow=False) and not force:
            raise StateFailed(f"The backup {backup} exists already, and force is not set")
        self.remove(backup)
        self.folder_for(backup, makedirs=False)
        self.move(path, backup)

    def read(self, path: str, encoding: str = "utf-8") -> str | None:
        """The text of a file, or None if there is none. Bytes that do not decode come back unharmed."""
        entry = self.view.entry(path)
        if entry and entry.kind is not Kind.FILE:
            raise StateFailed(f"{path} is {entry.kind.value}, not a file")
        return read_whole(entry.content, path).decode(encoding, "surrogateescape") if entry else None

    def lines(self, path: str) -> list[str]:
        return lines_of(self.read(path) or "")

    def rewrite(
        self, path: str, text: str, new: Access = _AS_IT_IS, *, encoding: str = "utf-8", backup: str = ""
    ) -> str | None:
        """Returns the diff, or None if the file holds the text already. `new` is for a file that is made."""
        old, data = self.view.entry(path), text.encode(encoding, "surrogateescape")
        if old and holds(old, data):
            return None
        diff = describe_change(old.content if old else b"", data)
        if old and backup:
            self.write(path + backup, old.content, Access(old.uid, old.gid, old.mode), follow=False)
        elif not old:
            self.folder_for(self.real(path), makedirs=True, access=new.for_parents())
        self.write(path, data, _AS_IT_IS if old else new)
        return diff
