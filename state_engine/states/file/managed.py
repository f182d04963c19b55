"""file.managed and file.serialize, which own a whole file."""

import time
from abc import abstractmethod
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml

from state_engine.arguments import Texts
from state_engine.files.access import Access, access_for
from state_engine.files.content import HIDDEN_DIFF, Content, describe_change, holds, open_content
from state_engine.files.draft import Draft
from state_engine.files.forecast import Entry, Kind
from state_engine.files.sources import Sourced
from state_engine.files.values import KEEP, AbsolutePath, Encoding, Mode, ModeOrKeep, Owner, contents_text
from state_engine.nested import as_list, look_up, merged
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed

_ABSENT = object()


def _format(value: Any) -> str:
    from state_engine.render.serializers import FORMATS

    if str(value).lower() not in FORMATS:
        raise ValueError(f"it must be one of {', '.join(FORMATS)}.")
    return str(value).lower()


@dataclass(kw_only=True, eq=False, repr=False)
class _WholeFile(State):
    name: AbsolutePath
    user: Owner | None = None
    group: Owner | None = None
    mode: ModeOrKeep | None = None
    dir_mode: Mode | None = None
    makedirs: bool = False
    create: bool = True
    replace: bool = True
    follow_symlinks: bool = True
    show_changes: bool = True
    show_diff: bool = True
    backup: Literal["minion", "", False] = ""
    encoding: Encoding = "utf-8"
    encoding_errors: Literal["strict", "replace", "ignore", "backslashreplace", "xmlcharrefreplace"] = (
        "strict"
    )
    check_cmd: Texts = ()
    tmp_dir: AbsolutePath | None = None
    tmp_ext: str = ""

    @abstractmethod
    def wanted(self, context: Context, old: Entry | None) -> tuple[Content | None, int | None]:
        """The content, if the state gives any, and the mode."""

    def plan(self, context: Context) -> Plan | Outcome:
        old = context.forecast.entry(self.name, follow=self.follow_symlinks)
        if old and old.kind is Kind.LINK:
            old = None
        if old and old.kind is not Kind.FILE:
            raise StateFailed(f"{self.name} is {old.kind.value}, not a file")
        if not (old or self.create):
            return Outcome(f"{self.name} does not exist, and create is not set")
        content, mode = self.wanted(context, old)
        access = access_for(context, self.user, self.group, mode)
        if not old:
            return self._creation(context, content, access)
        changes = access.changes(old)
        if content is not None and holds(old, content):
            content = None
        if content is None and not changes:
            return Outcome(f"{self.name} is already as declared")
        draft = context.draft()
        draft.changes |= changes
        if content is None:
            draft.own(self.name, access)
        else:
            shown = self.show_changes and self.show_diff
            draft.changes["diff"] = describe_change(old.content, content) if shown else HIDDEN_DIFF
            self._write(draft, content, access, old)
        return draft.plan(f"update {self.name}")

    def _creation(self, context: Context, content: Content | None, access: Access) -> Plan | Outcome:
        draft = context.draft()
        path = draft.view.resolve(self.name, follow=self.follow_symlinks)
        draft.folder_for(path, makedirs=self.makedirs, access=access.for_parents(self.dir_mode))
        self._write(draft, content or b"", access, None)
        draft.changes |= {"new": f"file {self.name} created"} if content is None else {"diff": "New file"}
        draft.changes |= access.changes(None)
        return draft.plan(f"create {self.name}", predicted={"newfile": self.name})

    def _write(self, draft: Draft, content: Content, access: Access, old: Entry | None) -> None:
        if self.check_cmd:
            draft.then(partial(self._try_out, draft.context, content, access))
        if old and self.backup:
            stamp = time.strftime("%Y-%m-%dT%H-%M-%S")
            copy = f"{draft.context.minion.config.cachedir}/file_backup{self.name}_{stamp}"
            draft.folder_for(copy, makedirs=True, access=Access(mode=0o700))
            draft.write(copy, old.content, Access(mode=0o600))
        draft.write(self.name, content, access, follow=self.follow_symlinks)

    def _try_out(self, context: Context, content: Content, access: Access) -> None:
        """Gives `check_cmd` the new content in a temporary file, while the real one is still untouched."""
        import shlex
        import shutil
        from tempfile import NamedTemporaryFile

        from state_engine.files.writing import set_access

        with NamedTemporaryFile(suffix=self.tmp_ext, dir=self.tmp_dir) as trial, open_content(content) as new:
            shutil.copyfileobj(new, trial)
            trial.flush()
            set_access(str(Path(trial.name).resolve()), access)
            for command in self.check_cmd:
                finished = context.shell.run(f"{command} {shlex.quote(trial.name)}")
                if not context.shell.accepts(finished):
                    raise StateFailed(f"check_cmd refused the new content: {finished.complaint}")

    def encoded(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding, self.encoding_errors)
        except UnicodeEncodeError as error:
            raise StateFailed(f"{text[error.start]!r} cannot be written in {self.encoding}") from None


@dataclass(kw_only=True, eq=False, repr=False)
class Managed(_WholeFile, Sourced):
    unsupported = ("attrs", "selinux", "signature", "source_hash_sig")

    name: AbsolutePath
    contents: Annotated[Any, lambda value: contents_text(value) and value] = None
    contents_pillar: Texts = ()
    contents_grains: Texts = ()
    contents_delimiter: str = ":"
    contents_newline: bool = True
    allow_empty: bool = True

    def __post_init__(self) -> None:
        if (
            bool(self.source)
            + (self.contents is not None)
            + bool(self.contents_pillar or self.contents_grains)
            > 1
        ):
            raise ValueError(
                "Give only one of 'source', 'contents', 'contents_pillar' and 'contents_grains'."
            )
        if self.mode == KEEP and not self.source:
            raise ValueError("'mode: keep' needs a 'source'.")

    def variables(self) -> dict[str, Any]:
        mode = None if self.mode in (None, KEEP) else f"{self.mode:04o}"
        return {"name": self.name, "user": self.user, "group": self.group, "mode": mode, "attrs": None}

    def wanted(self, context: Context, old: Entry | None) -> tuple[Content | None, int | None]:
        if old and not self.replace:
            return None, None if self.mode == KEEP else self.mode
        if not self.source:
            return self._given(context), self.mode
        found = self.find(context, self.source)
        content = self.encoded(self.rendered(context, found)) if self.template else found.content
        return content, found.mode() if self.mode == KEEP else self.mode

    def _given(self, context: Context) -> bytes | None:
        value = self.contents
        if keys := self.contents_pillar or self.contents_grains:
            kind = "pillar" if self.contents_pillar else "grains"
            values = [
                look_up(getattr(context.minion, kind), key, _ABSENT, self.contents_delimiter) for key in keys
            ]
            if _ABSENT in values:
                raise StateFailed(f"The {kind} value {keys[values.index(_ABSENT)]!r} does not exist")
            value = values[0] if len(values) == 1 else [line for each in values for line in as_list(each)]
        if value is None:
            return None
        if not (value or self.allow_empty):
            raise StateFailed("The contents are empty, and allow_empty is not set")
        try:
            text = contents_text(value)
        except ValueError as error:
            raise StateFailed(f"The contents cannot be written: {error}") from None
        if isinstance(text, bytes):
            return text
        if not (self.contents_newline or str(as_list(value)[-1:][0] if value else "").endswith("\n")):
            text = text.removesuffix("\n")
        return self.encoded(self.render(context, "contents", text, None, {}))


@dataclass(kw_only=True, eq=False, repr=False)
class Serialize(_WholeFile):
    dataset: Any = None
    dataset_pillar: str | None = None
    serializer: Annotated[str, _format] | None = None
    formatter: Annotated[str, _format] = "yaml"
    serializer_opts: list[dict[str, Any]] = field(default_factory=list)
    merge_if_exists: bool = False
    mode: Mode | None = None

    def __post_init__(self) -> None:
        if (self.dataset is None) == (self.dataset_pillar is None):
            raise ValueError("Give either 'dataset' or 'dataset_pillar'.")

    def wanted(self, context: Context, old: Entry | None) -> tuple[Content | None, int | None]:
        from state_engine.render.serializers import deserialize, serialize

        form, data = self.serializer or self.formatter, self.dataset
        if self.dataset_pillar and (data := look_up(context.minion.pillar, self.dataset_pillar)) is None:
            raise StateFailed(f"The pillar value {self.dataset_pillar!r} does not exist")
        if old and self.merge_if_exists:
            text = (context.draft().read(self.name, self.encoding) or "").removeprefix("\ufeff")
            # The file is another program's, so its YAML is the standard's and not Salt's.
            existing = yaml.safe_load(text) if form == "yaml" else deserialize(form, text, self.name)
            if form == "configparser":  # It lowers names, and has only text.
                data = deserialize(form, serialize(form, data), self.name)
            if (data := merged(existing, data)) == existing:
                return None, self.mode
        options: dict[str, Any] = {
            "yaml": {"default_flow_style": False},
            "json": {"indent": 2, "sort_keys": True},
        }.get(form, {})  # type: ignore[assignment]
        for each in self.serializer_opts:
            options |= each
        return self.encoded(serialize(form, data, **options) + "\n"), self.mode
