"""The states that keep a host's key in, or out of, a known_hosts file."""

import hashlib
import hmac
import os
from base64 import b64decode, b64encode
from dataclasses import dataclass

from state_engine.arguments import Line, Word
from state_engine.files.draft import Draft
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed
from state_engine.system.ssh_files import SshFile, key_type


def _hashed(host: str, salt: bytes) -> str:
    return f"|1|{b64encode(salt).decode()}|{b64encode(hmac.digest(salt, host.encode(), 'sha1')).decode()}"


def _has_fingerprint(key: str, fingerprint: str) -> bool:
    """In hexadecimal, as Salt takes it, or as ssh-keygen prints it."""
    digests = [hashlib.new(name, b64decode(key)).digest() for name in ("sha256", "md5")]
    plain = fingerprint.removeprefix("SHA256:").removeprefix("MD5:").replace(":", "").rstrip("=")
    return any(
        plain == b64encode(each).decode().rstrip("=") or plain.lower() == each.hex() for each in digests
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(State):
    name: Word
    user: Word | None = None
    port: int = 22
    config: Line | None = None

    def __post_init__(self) -> None:
        if self.config and not (self.user or self.config.startswith("/")):
            raise ValueError("Without a 'user', 'config' must be an absolute path.")

    @property
    def host(self) -> str:
        return self.name if self.port == 22 else f"[{self.name}]:{self.port}"

    def file(self, draft: Draft) -> SshFile:
        default = ".ssh/known_hosts" if self.user else "/etc/ssh/ssh_known_hosts"
        return SshFile(draft, self.user, self.config or default)

    def is_about_host(self, line: str) -> bool:
        names = line.split()[0] if len(line.split()) > 2 else ""
        try:
            return names == _hashed(self.host, b64decode(names.split("|")[2]))
        except (IndexError, ValueError):
            return self.host in names.split(",")

    def plan(self, context: Context) -> Plan | Outcome:
        file = self.file(draft := context.draft())
        file.save([line for line in file.lines if not self.is_about_host(line)])
        draft.changes |= {"old": [line for line in file.lines if self.is_about_host(line)], "new": None}
        return draft.plan(
            f"remove {self.host} from {file.path}", otherwise=f"{self.host} is not in {file.path}"
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Present(Absent):
    ignored = ("fingerprint_hash_type",)

    key: Word | None = None
    fingerprint: Word | None = None
    enc: Word | None = None
    hash_known_hosts: bool = True
    timeout: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.key and (self.fingerprint or not self.enc):
            raise ValueError("'key' needs 'enc', and cannot be given with 'fingerprint'.")

    def _fits(self, kind: str, key: str) -> bool:
        if kind != key_type(self.enc or kind) or key != (self.key or key):
            return False
        return not self.fingerprint or _has_fingerprint(key, self.fingerprint)

    def _offered(self, context: Context) -> list[list[str]]:
        if self.key and self.enc:
            return [[key_type(self.enc), self.key]]
        answer = context.minion.shell.ask(
            "ssh-keyscan", "-T", str(self.timeout), "-p", str(self.port), self.name
        )
        keys = [line.split()[1:3] for line in answer.stdout.splitlines() if not line.startswith("#")]
        if not keys:
            raise StateFailed(f"{self.host} gave no host key. {answer.stderr}".strip())
        if not (fitting := [each for each in keys if self._fits(*each)]):
            raise StateFailed(f"No key of {self.host} has the type and fingerprint that the state gives")
        return sorted(fitting)

    def plan(self, context: Context) -> Plan | Outcome:
        file = self.file(draft := context.draft())
        known = [line for line in file.lines if self.is_about_host(line)]
        if not any(self._fits(*line.split()[1:3]) for line in known):
            keys = self._offered(context)
            stale = [line for line in known if line.split()[1] in dict(keys)]
            names = (_hashed(self.host, os.urandom(20)) if self.hash_known_hosts else self.host for _ in keys)
            new = [" ".join([name, *key]) for name, key in zip(names, keys, strict=True)]
            file.save([line for line in file.lines if line not in stale] + new)
            draft.changes |= {"old": stale or None, "new": [" ".join(key) for key in keys]}
        return draft.plan(
            f"add {self.host} to {file.path}", otherwise=f"{self.host} is already in {file.path}"
        )


STATES = {"present": Present, "absent": Absent}
