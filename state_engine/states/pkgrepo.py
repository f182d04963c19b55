"""The states that tell apt or dnf where packages come from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from state_engine.arguments import Line, Word, Words
from state_engine.files.access import Access
from state_engine.files.draft import Draft
from state_engine.files.sources import Urls, find_source
from state_engine.files.values import AbsolutePath, lines_of, text_of
from state_engine.nested import as_list
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed
from state_engine.system.apt_sources import AptSource
from state_engine.system.openpgp import armoured, key_with_id, unarmoured

_APT, _TRUSTED, _DNF = "/etc/apt/sources.list", "/etc/apt/trusted.gpg.d", "/etc/yum.repos.d"
_PPA = re.compile(r"(?:ppa:)?(\w[\w.+-]*)(?:/ubuntu(?=/))?(?:/(\w[\w.+-]*))?")
_READABLE = Access(mode=0o644)


def _files_in(draft: Draft, folder: str, suffix: str) -> Iterator[str]:
    return (f"{folder}/{name}" for name in draft.view.names(folder) if name.endswith(suffix))


def _section(name: str) -> re.Pattern[str]:
    return re.compile(rf"^\[{re.escape(name)}\].*\n?(?:(?!\[).+\n?|\n(?!\[))*", re.MULTILINE)


def _key_ids(value: Any) -> tuple[str, ...]:
    ids = tuple(str(each).replace(" ", "").upper().removeprefix("0X") for each in as_list(value))
    if not all(re.fullmatch("[0-9A-F]{8}|[0-9A-F]{16}|[0-9A-F]{40}", each) for each in ids):
        raise ValueError("it must be 8, 16 or 40 hex digits, in quotes.")
    return ids


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(State):
    ignored = ("refresh", "refresh_db", "aptkey", "comments")
    unsupported = ("copr", "ppa_auth", "consolidate")

    name: Line
    ppa: Word | None = None
    dist: Line | None = None
    keyid: Annotated[tuple[str, ...], _key_ids] = ()
    keyserver: Word | None = None
    keyid_ppa: bool = False

    def _ppa(self) -> tuple[str, str] | None:
        """Its owner and name."""
        if not (self.ppa or self.name.startswith("ppa:")):
            return None
        if not (found := _PPA.fullmatch(self.ppa or self.name)):
            raise StateFailed("A PPA is written as OWNER/NAME")
        return found[1], found[2] or "ppa"

    def _apt_source(self, draft: Draft) -> AptSource:
        line = self.name
        if ppa := self._ppa():
            suite = draft.context.minion.grains["oscodename"]
            line = f"deb https://ppa.launchpadcontent.net/{'/'.join(ppa)}/ubuntu {suite} main"
        if not (source := AptSource.read(line)):
            raise StateFailed("For apt, the name must be a line such as 'deb https://HOST/PATH SUITE main'")
        return source._replace(suite=self.dist or source.suite)

    def on_apt(self, draft: Draft) -> None:
        self.place(draft, source := self._apt_source(draft), None)
        if (self.keyid or self.keyid_ppa) and draft.remove(path := _key_file(source)):
            draft.changes[path] = "removed"

    def on_dnf(self, draft: Draft) -> None:
        for path in _files_in(draft, _DNF, ".repo"):
            self.store(draft, path, _section(self.name).sub("", draft.read(path) or ""))

    def place(self, draft: Draft, source: AptSource, home: str | None) -> None:
        """Leaves the source once in `home`, and nowhere else."""
        for path in dict.fromkeys([_APT, *_files_in(draft, f"{_APT}.d", ".list"), home or _APT]):
            lines, due = [], path == home
            for line in draft.lines(path):
                found = AptSource.read(line)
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
            self.store(draft, path, text_of(lines))

    def store(self, draft: Draft, path: str, text: str) -> None:
        if draft.lines(path) == lines_of(text):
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
        source, ppa = self._apt_source(draft), self._ppa()
        options = {"arch": ",".join(self.architectures), "signed-by": self.signedby}
        source = source._replace(
            disabled=self.disabled or not self.enabled,
            options=source.options | {key: value for key, value in options.items() if value},
            components=self.comps or source.components,
        )
        self._trust(draft, source)
        lists = _files_in(draft, f"{_APT}.d", ".list")
        holders = (
            path for path in lists if any(source.is_like(AptSource.read(line)) for line in draft.lines(path))
        )
        own = f"{_APT}.d/{'-ubuntu-'.join(ppa)}-{source.suite}.list" if ppa else _APT
        home = self.file or next(holders, own)
        if self.clean_file and self.file:
            self.store(draft, home, f"{source}\n")
        self.place(draft, source, home)

    def _trust(self, draft: Draft, source: AptSource) -> None:
        path = source.options.get("signed-by") or _key_file(source)
        if self.key_text:
            key = self.key_text.encode()
        elif self.key_url:
            key = find_source(draft.context, self.key_url).read()
        else:
            key = self._fetched(unarmoured((draft.read(path) or "").encode(errors="surrogateescape")))
        # apt reads armour only from an .asc file, and nothing else from one.
        key = armoured(key) if path.endswith(".asc") else unarmoured(key)
        if key and draft.rewrite(path, key.decode(errors="surrogateescape"), _READABLE) is not None:
            draft.changes[path] = "new key"

    def _fetched(self, held: bytes) -> bytes:
        """What the key file must hold, or nothing if it lacks no key."""
        from state_engine.system.key_servers import fetch_key, ppa_key_id

        missing = [each for each in self.keyid if not key_with_id(held, each, subkeys=True)]
        if (ppa := self._ppa()) and not (held or self.keyid):
            missing = [ppa_key_id(*ppa)]
        return held + b"".join(fetch_key(each, self.keyserver) for each in missing) if missing else b""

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


def _key_file(source: AptSource) -> str:
    return f"{_TRUSTED}/{_slug(source.address)}.gpg"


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
