"""Reads and writes a file in a user's .ssh folder, which that user controls."""

from state_engine.files.access import Access
from state_engine.files.draft import Draft
from state_engine.files.values import text_of
from state_engine.system import accounts

KEY_TYPE = r"(?:sk-)?(?:ssh|ecdsa)-[\w@.-]+"
_SHORT_NAMES = {"rsa": "ssh-rsa", "dss": "ssh-dss", "dsa": "ssh-dss", "ed25519": "ssh-ed25519"}


def key_type(name: str) -> str:
    return "ecdsa-sha2-nistp256" if name == "ecdsa" else _SHORT_NAMES.get(name, name)


class SshFile:
    def __init__(self, draft: Draft, user: str | None, config: str) -> None:
        self._draft, self._access, self.path = draft, Access(mode=0o644), config
        if user:
            account = accounts.existing_user(draft.context, user)
            path = config.replace("%u", user).replace("%h", account.home).replace("%%", "%")
            self.path = path if path.startswith("/") else f"{account.home}/{path}"
            if self.path.startswith(f"{account.home.rstrip('/')}/"):
                self._access = Access(account.uid, account.gid, 0o600)
        self.lines = draft.lines(self.path)

    def save(self, lines: list[str]) -> None:
        if lines != self.lines:
            self._draft.rewrite(self.path, text_of(lines), self._access)
