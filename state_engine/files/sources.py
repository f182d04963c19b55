"""Finds what `source` names: a file of the roots, of this machine, or on the web."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from state_engine.errors import Missing, StateFailed
from state_engine.files.content import Content, digest, read_whole
from state_engine.files.forecast import Kind
from state_engine.nested import as_list
from state_engine.plugin import Context, Outcome, State
from state_engine.roots import check_relative
from state_engine.source import decode_text

_REMOTE = ("http://", "https://", "ftp://")


class Url(NamedTuple):
    text: str
    scheme: Literal["salt", "file", "remote"]
    path: str
    env: str | None = None
    checksum: str = ""

    def __str__(self) -> str:
        """As a message may show it."""
        return without_login(self.text) if self.scheme == "remote" else self.text


@lru_cache(maxsize=256)
def parse_url(text: str) -> Url:
    if text.startswith("salt://"):
        path, _, query = text.removeprefix("salt://").lstrip("/").partition("?")
        if query and not query.startswith(("saltenv=", "env=")):
            raise ValueError("only '?saltenv=' may follow a salt:// source.")
        check_relative(path)
        return Url(text, "salt", path, query.partition("=")[2] or None)
    if text.startswith(_REMOTE):
        return Url(text, "remote", text)
    if text.startswith(("/", "file:///")):
        return Url(text, "file", text.removeprefix("file://"))
    raise ValueError("a source starts with salt://, https://, http://, ftp://, file:// or /.")


def without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def _urls(value: Any) -> tuple[Url, ...]:
    return tuple(
        parse_url(str(next(iter(each))))._replace(checksum=str(next(iter(each.values()))))
        if isinstance(each, dict) and each
        else parse_url(str(each))
        for each in as_list(value)
    )


Urls = Annotated[tuple[Url, ...], _urls]


class Found(NamedTuple):
    url: Url
    content: Content

    def read(self) -> bytes:
        return read_whole(self.content, str(self.url))

    def read_text(self) -> str:
        return decode_text(self.read(), str(self.url))

    def mode(self) -> int | None:
        return self.content.stat().st_mode & 0o7777 if isinstance(self.content, Path) else None


def find_local(context: Context, url: Url) -> Content | None:
    if url.scheme == "file":
        entry = context.forecast.entry(url.path)
        return entry.content if entry and entry.kind is Kind.FILE else None
    try:
        return context.minion.roots.find(url.env or context.env, url.path)
    except ValueError as error:
        raise StateFailed(str(error)) from None


@dataclass(kw_only=True, eq=False, repr=False)
class Sourced(State):
    """The arguments of every state that takes a file, and may render it."""

    source: Urls = ()
    source_hash: str = ""
    source_hash_name: str | None = None
    skip_verify: bool = False
    verify_ssl: bool = True
    keep_source: bool = True
    use_etag: bool = False
    template: Literal["jinja", "py"] | None = None
    context: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def takes_extra(cls, arguments: Mapping[str, object]) -> bool:
        return "template" in arguments

    def variables(self) -> dict[str, Any]:
        return {"name": self.name}

    def find(self, context: Context, urls: tuple[Url, ...]) -> Found:
        """The first that exists."""
        for url in urls:
            if url.scheme == "remote":
                from state_engine.files.downloads import Download

                download = Download(self, context, url)
                if url is urls[-1] or download.exists():
                    return Found(url, download)
            elif (content := find_local(context, url)) is not None:
                if url.scheme == "file" and self.source_hash and not self.skip_verify:
                    self._verify(context, url, content)
                return Found(url, content)
        message = f"No source {' or '.join(map(str, urls))}"
        if all(url.scheme == "salt" for url in urls):
            raise StateFailed(f"{message} in environment {context.env!r}")
        raise Missing(message)

    def _verify(self, context: Context, url: Url, content: Content) -> None:
        from state_engine.files.downloads import checksum_for

        algorithm, expected = checksum_for(self, context, url)
        if (found := digest(content, algorithm)) != expected:
            raise StateFailed(f"{url} has the {algorithm} checksum {found}, not {expected}")

    def rendered(self, context: Context, found: Found, **more: Any) -> str:
        url, renderer = found.url, context.minion.renderer
        if url.scheme == "salt" and isinstance(found.content, Path):
            name, text = url.path, renderer.text(found.content, url.path)
        else:
            name, text = str(url), found.read_text()
        return self.render(context, name, text, url, more)

    def render(self, context: Context, name: str, text: str, url: Url | None, more: Mapping[str, Any]) -> str:
        if not self.template:
            return text
        own = {**self.variables(), "source": url and url.text, **more}
        variables = {**self.extra, **own, **self.defaults, **self.context}
        env, stored = (url and url.env) or context.env, url is not None and url.scheme == "salt"
        return context.minion.renderer.template(self.template, env, name, text, variables, stored=stored)

    def check_sources(self, context: Context) -> None:
        if self.source and all(url.scheme == "salt" for url in self.source):
            found = self.find(context, self.source)
            if self.template:
                self.rendered(context, found)


class _Unverified(Sourced):
    def plan(self, context: Context) -> Outcome:
        return Outcome("It only finds a file for another state")


def find_source(context: Context, urls: tuple[Url, ...]) -> Found:
    """For a state that takes no `source_hash`, so that a download is made afresh each time."""
    return _Unverified(name="", skip_verify=True, use_etag=True).find(context, urls)
