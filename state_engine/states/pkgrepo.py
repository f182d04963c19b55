"""The states that tell apt or dnf where packages come from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from state_engine.arguments import Line, Words
from state_engine.files.access import Access
from state_engine.files.content import read_whole
from state_engine.files.draft import Draft
from state_engine.files.sources import Urls, find_source
from state_engine.files.values import AbsolutePath
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed

_APT, _DNF = "/etc/apt/sources.list", "/etc/yum.repos.d"
_APT_LINE = re.compile(r"\s*(#*)\s*(deb|deb-src)\s+(?:\[([^]]*)\]\s*)?(\S+:\S+)\s+([^\s#]+)([^#]*)(#.*)?")
_READABLE = Access(mode=0o644)


class _AptSource(NamedTuple):
    disabled: bool
    kind: str
    options: dict[str, str]
    address: str
    suite: str
    components: tuple[str, ...]

    @classmethod
    def read(cls, line: str) -> "_AptSource | None":
        if not (found := _APT_LINE.fullmatch(line)):
            return None
        options = dict(each.partition("=")[::2] for each in (found[3] or "").split())
        return cls(bool(found[1]), found[2], options, found[4].rstrip("/"), found[5], tuple(found[6].split()))

    def is_like(self, other: "_AptSource | None") -> bool:
        if not other or (self.kind, self.address, self.suite) != (other.kind, other.address, other.suite):
            return False
        return not (self.components and set(self.components).isdisjoint(other.components))

    def __str__(self) -> str:
        options = " ".join(f"{key}={value}" for key, value in self.options.items())
        words = ("#" * self.disabled, self.kind, options and f"[{options}]", self.address, self.suite)
        return " ".join(filter(None, (*words, *self.components)))


def _files_in(draft: Draft, folder: str, suffix: str) -> Iterator[str]:
    return (f"{folder}/{name}" for name in draft.view.names(folder) if name.endswith(suffix))


def _section(name: str) -> re.Pattern[str]:
    return re.compile(rf"^\[{re.escape(name)}\].*\n?(?:(?!\[).+\n?|\n(?!\[))*", re.MULTILINE)


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(State):
    ignored = ("refresh", "refresh_db", "aptkey", "comments")
    unsupported = ("ppa", "copr", "keyid", "keyserver", "keyid_ppa", "consolidate")

    name: Line

    def _apt_source(self) -> _AptSource:
        if not (source := _AptSource.read(self.name)):
            raise StateFailed("For apt, the name must be a line such as 'deb https://HOST/PATH SUITE main'")
        return source

    def on_apt(self, draft: Draft) -> None:
        self.place(draft, self._apt_source(), None)

    def on_dnf(self, draft: Draft) -> None:
        for path in _files_in(draft, _DNF, ".repo"):
            self.store(draft, path, _section(self.name).sub("", draft.read(path) or ""))

    def place(self, draft: Draft, source: _AptSource, home: str | None) -> None:
        """Leaves the source once in `home`, and nowhere else."""
        for path in dict.fromkeys([_APT, *_files_in(draft, f"{_APT}.d", ".list"), home or _APT]):
            lines, due = [], path == home
            for line in (draft.read(path) or "").splitlines():
                found = _AptSource.read(line)
                if not (found and source.is_like(found)):
                    lines.append(line)
                elif due:
                    lines.append(line if found == source else str(source))
                    due = False
                elif found.disabled:
                    lines.append(line)
                elif others := tuple(each for each in found.components if each not in source.components):
                    lines.append(str(found._replace(components=others)))
            lines += [str(source)] * due
            self.store(draft, path, "".join(f"{line}\n" for line in lines))

    def store(self, draft: Draft, path: str, text: str) -> None:
        if (draft.read(path) or "").splitlines() == text.splitlines():
            return
        if text.strip() or path == _APT:
            draft.changes[path] = draft.rewrite(path, text, _READABLE)
        elif draft.remove(path):
            draft.changes[path] = "removed"

    def plan(self, context: Context) -> Plan | Outcome:
        draft, minion = context.draft(), context.minion
        if minion.grains.get("os_family") not in ("Debian", "RedHat"):
            raise StateFailed("Repositories are managed for apt and dnf only")
        (self.on_apt if minion.grains["os_family"] == "Debian" else self.on_dnf)(draft)
        if draft:
            draft.then(lambda: minion.context.pop("pkg.refreshed", None))
        return draft.plan(
            "update the package sources", otherwise="The package sources are already as declared"
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Managed(Absent):
    humanname: Line | None = None
    enabled: bool = True
    disabled: bool = False
    file: AbsolutePath | None = None
    clean_file: bool = False
    dist: Line | None = None
    comps: Words = ()
    architectures: Words = ()
    signedby: AbsolutePath | None = None
    key_url: Urls = ()
    key_text: str | None = None

    @classmethod
    def takes_extra(cls, arguments: Mapping[str, object]) -> bool:
        """Any option of dnf's, such as baseurl or gpgcheck."""
        return True

    def on_apt(self, draft: Draft) -> None:
        source = self._apt_source()
        options = {"arch": ",".join(self.architectures), "signed-by": self.signedby}
        source = source._replace(
            disabled=self.disabled or not self.enabled,
            options=source.options | {key: value for key, value in options.items() if value},
            suite=self.dist or source.suite,
            components=self.comps or source.components,
        )
        if self.key_url or self.key_text:
            self._trust(draft, source)
        lists = _files_in(draft, f"{_APT}.d", ".list")
        holders = (
            path
            for path in lists
            if any(source.is_like(_AptSource.read(line)) for line in (draft.read(path) or "").splitlines())
        )
        home = self.file or next(holders, _APT)
        if self.clean_file and self.file:
            self.store(draft, home, f"{source}\n")
        self.place(draft, source, home)

    def _trust(self, draft: Draft, source: _AptSource) -> None:
        key = (self.key_text or "").encode() or read_whole(
            find_source(draft.context, self.key_url).content, "key"
        )
        path = source.options.get("signed-by") or f"/etc/apt/trusted.gpg.d/{_slug(source.address)}.gpg"
        if b"-----BEGIN PGP" in key and not path.endswith(".asc"):
            from base64 import b64decode

            # Armour is base64 between a blank line and a checksum, and apt reads it only from an .asc file.
            blocks = re.findall(rb"BEGIN PGP.*?\n\s*\n(.*?)\n\s*(?:=|-----END)", key, re.DOTALL)
            key = b"".join(map(b64decode, blocks))
        if draft.rewrite(path, key.decode(errors="surrogateescape"), _READABLE) is not None:
            draft.changes[path] = "new key"

    def on_dnf(self, draft: Draft) -> None:
        settings = {
            "name": self.humanname or self.name,
            "enabled": self.enabled and not self.disabled,
            **self.extra,
        }
        section = _section(self.name)
        holders = (path for path in _files_in(draft, _DNF, ".repo") if section.search(draft.read(path) or ""))
        path = next(holders, self.file or f"{_DNF}/{_slug(self.name)}.repo")
        text = draft.read(path) or ""
        found = section.search(text)
        body = f"{found[0].removesuffix(chr(10))}\n" if found else f"[{self.name}]\n"
        for key, value in settings.items():
            body = _with_setting(body, key, value)
        if not re.search(r"^(baseurl|mirrorlist|metalink)\s*=", body, re.MULTILINE):
            raise StateFailed("For dnf, give 'baseurl', 'mirrorlist' or 'metalink'")
        around = (
            (text[: found.start()], text[found.end() :]) if found else (text and f"{text.rstrip()}\n\n", "")
        )
        self.store(draft, path, body.join(around))


def _slug(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", re.sub(r"^\w+:/+([^/]*@)?", "", text))


def _with_setting(body: str, key: str, value: Any) -> str:
    words = value if isinstance(value, list) else [int(value) if isinstance(value, bool) else value]
    text = " ".join(" ".join(map(str, words)).split())
    old = re.search(rf"^{re.escape(key)}\s*=(.*\n(?:[ \t]+\S.*\n)*)", body, re.MULTILINE)
    if value is None or (old and old[1].split() == text.split()):
        return body
    start, end = old.span() if old else (len(body.rstrip()) + 1,) * 2
    return f"{body[:start]}{key}={text}\n{body[end:]}"


STATES = {"managed": Managed, "absent": Absent}
