"""The states that keep keys in, or out of, a user's authorized_keys."""

import re
from base64 import b64decode
from dataclasses import dataclass
from typing import NamedTuple

from state_engine.arguments import Line, Texts, Word, line
from state_engine.files.sources import Urls, find_source
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed
from state_engine.system import accounts
from state_engine.system.ssh_files import KEY_TYPE, SshFile, key_type

_LINE = re.compile(
    rf'\s*(?:(?!#)((?:[^\s"]|"(?:[^"\\]|\\.)*")+)\s+)??({KEY_TYPE})\s+([A-Za-z0-9+/=]+)(?:\s+(.*?))?\s*'
)


class _Key(NamedTuple):
    options: str
    type: str
    data: str
    comment: str

    @classmethod
    def read(cls, text: str) -> "_Key | None":
        return cls(*found.groups("")) if (found := _LINE.fullmatch(text)) else None


def _type_inside(data: str) -> str | None:
    try:
        blob = b64decode(data)
    except ValueError:
        return None
    name = blob[4 : 4 + int.from_bytes(blob[:4])].decode(errors="replace")
    return name if re.fullmatch(KEY_TYPE, name) else None


@dataclass(kw_only=True, eq=False, repr=False)
class Present(State):
    ignored = ("fingerprint_hash_type",)

    name: Line
    user: Word
    enc: Word = "ssh-rsa"
    comment: Line = ""
    options: Texts = ()
    source: Urls = ()
    config: Line = ".ssh/authorized_keys"

    def __post_init__(self) -> None:
        self.options = tuple(map(line, self.options))
        if not self.source:
            self._named()

    def _named(self) -> _Key:
        data = "".join(self.name.split()[:1])
        key = _Key.read(self.name) or _Key.read(f"{_type_inside(data) or key_type(self.enc)} {self.name}")
        if not key:
            raise ValueError("The name must be a public key, or else give a 'source'.")
        return key._replace(comment=key.comment or self.comment)

    def keys(self, context: Context) -> list[_Key]:
        if not self.source:
            return [self._named()]
        found = find_source(context, self.source)
        lines = found.read_text().split("\n")
        if not (keys := [key for each in lines if (key := _Key.read(each))]):
            raise StateFailed(f"{found.url} holds no public key in OpenSSH's format")
        return keys

    def replacement(self, key: _Key) -> _Key | None:
        return key._replace(options=",".join(self.options) or key.options)

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        file = SshFile(draft, self.user, self.config)
        lines = file.lines
        for key in self.keys(context):
            wanted = self.replacement(key)
            found = {
                number: old
                for number, each in enumerate(lines)
                if (old := _Key.read(each)) and old.data == key.data
            }
            if list(found.values()) != ([wanted] if wanted else []):
                at = min(found, default=len(lines))
                lines = [each for number, each in enumerate(lines) if number not in found]
                lines[at:at] = [" ".join(filter(None, wanted))] if wanted else []
                draft.changes[key.data] = ("Updated" if found else "New") if wanted else "Removed"
        file.save(lines)
        return draft.plan(f"update {file.path}", otherwise=f"{file.path} is already as declared")


class Absent(Present):
    def replacement(self, key: _Key) -> None:
        return None

    def plan(self, context: Context) -> Plan | Outcome:
        if not accounts.user(context, self.user):
            return Outcome(f"The user {self.user} does not exist")
        return super().plan(context)


STATES = {"present": Present, "absent": Absent}
