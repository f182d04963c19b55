"""file.managed, file.directory and file.absent."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from state_engine.files import values
from state_engine.files.access import Access
from state_engine.files.content import Content, describe_change, has_content
from state_engine.files.forecast import Kind
from state_engine.files.writing import make_directories, missing_parents, replace_file
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed
from state_engine.source import read_text


@dataclass(kw_only=True)
class _OwnedPath(State):
    name: Annotated[str, values.path_name]
    user: str | int | None = None
    group: str | int | None = None
    mode: Annotated[int, values.octal_mode] | None = None
    makedirs: bool = False

    def locate(self, context: Context, wanted: Kind) -> tuple[Path, bool]:
        """The path behind any symbolic link, and whether it exists."""
        path = Path(self.name)
        if not context.forecast.expected(path):
            path = Path(os.path.realpath(path))
        kind = context.forecast.kind(path)
        if kind not in (wanted, Kind.ABSENT):
            raise StateFailed(f"{self.name} is {kind.value}, not {wanted.value}")
        return path, kind is wanted


@dataclass(kw_only=True)
class Managed(_OwnedPath):
    contents: Annotated[str, values.contents_text] | None = None
    source: Annotated[tuple[str, ...], values.salt_urls] = ()
    template: Annotated[str, values.template_engine] | None = None
    context: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    replace: bool = True
    show_changes: bool = True

    def __post_init__(self) -> None:
        if self.source and self.contents is not None:
            raise ValueError("Give either 'source' or 'contents', not both.")

    def plan(self, context: Context) -> Plan | Outcome:
        path, exists = self.locate(context, Kind.FILE)
        access = Access(self.user, self.group, self.mode)
        if not exists:
            return self._plan_creation(context, path, access)
        if context.forecast.expected(path):
            return Outcome(f"{self.name} would be checked once an earlier state has made it", result=None)
        return self._plan_update(context, path, access)

    def _plan_creation(self, context: Context, path: Path, access: Access) -> Plan:
        parents = missing_parents(path, context.forecast, makedirs=self.makedirs)
        content = self._content(context)
        news = {"new": f"file {self.name} created"} if content is None else {"diff": "New file"}

        def create() -> Outcome:
            make_directories(parents, access.for_parents())
            replace_file(path, content or b"", access, None)
            return Outcome(f"Created {self.name}", news | access.changes(None))

        effects = {**dict.fromkeys(parents, Kind.DIRECTORY), path: Kind.FILE}
        return Plan(f"Would create {self.name}", {"newfile": self.name}, create, effects)

    def _plan_update(self, context: Context, path: Path, access: Access) -> Plan | Outcome:
        old = path.stat()
        changes = access.changes(old)
        content = self._content(context) if self.replace else None
        if content is not None and not has_content(path, content):
            changes["diff"] = describe_change(path, content) if self.show_changes else "<show_changes=False>"
        if not changes:
            return Outcome(f"{self.name} is already as declared")

        def update() -> Outcome:
            if content is not None and "diff" in changes:
                replace_file(path, content, access, old)
            else:
                access.apply(path)
            return Outcome(f"Updated {self.name}", changes)

        return Plan(f"Would update {self.name}", changes, update, effects={})

    def _content(self, context: Context) -> Content | None:
        if self.source:
            name, path = self._find_source(context)
            return (
                self._render(context, name, read_text(path, name), f"salt://{name}")
                if self.template
                else path
            )
        if self.contents is None:
            return None
        return (
            self._render(context, "contents", self.contents, None)
            if self.template
            else self.contents.encode()
        )

    def _find_source(self, context: Context) -> tuple[str, Path]:
        for name in self.source:
            try:
                if path := context.renderer.roots.find(context.env, name):
                    return name, path
            except ValueError as error:
                raise StateFailed(str(error)) from None
        urls = " or ".join(f"salt://{name}" for name in self.source)
        raise StateFailed(f"No source {urls} in environment {context.env!r}")

    def _render(self, context: Context, name: str, text: str, url: str | None) -> bytes:
        mode = None if self.mode is None else f"{self.mode:04o}"
        own = {"name": self.name, "source": url, "user": self.user, "group": self.group, "mode": mode}
        return context.renderer.template(context.env, name, text, own | self.defaults | self.context).encode()


@dataclass(kw_only=True)
class Directory(_OwnedPath):
    def plan(self, context: Context) -> Plan | Outcome:
        path, exists = self.locate(context, Kind.DIRECTORY)
        access = Access(self.user, self.group, self.mode)
        if not exists:
            return self._plan_creation(context, path, access)
        changes = access.changes(None if context.forecast.expected(path) else path.stat())
        if not changes:
            return Outcome(f"{self.name} is already as declared")

        def update() -> Outcome:
            access.apply(path)
            return Outcome(f"Updated {self.name}", {self.name: changes})

        return Plan(f"Would update {self.name}", {self.name: changes}, update, effects={})

    def _plan_creation(self, context: Context, path: Path, access: Access) -> Plan:
        parents = missing_parents(path, context.forecast, makedirs=self.makedirs)
        changes = {self.name: {"directory": "new"}}

        def create() -> Outcome:
            make_directories(parents, access.for_parents())
            make_directories([path], access)
            return Outcome(f"Created {self.name}", changes)

        return Plan(
            f"Would create {self.name}", changes, create, dict.fromkeys([*parents, path], Kind.DIRECTORY)
        )


@dataclass(kw_only=True)
class Absent(State):
    name: Annotated[str, values.path_name]

    def __post_init__(self) -> None:
        path = Path(self.name)
        if not path.name or ".." in path.parts:
            raise ValueError("file.absent does not remove '/' or a path that holds '..'.")

    def plan(self, context: Context) -> Plan | Outcome:
        path = Path(self.name)
        expected = context.forecast.expected(path)
        if expected is Kind.ABSENT or not (expected or os.path.lexists(path)):
            return Outcome(f"{self.name} is already absent")
        changes = {"removed": self.name}

        def remove() -> Outcome:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
            return Outcome(f"Removed {self.name}", changes)

        return Plan(f"Would remove {self.name}", changes, remove, {path: Kind.ABSENT})


STATES = {"managed": Managed, "directory": Directory, "absent": Absent}
