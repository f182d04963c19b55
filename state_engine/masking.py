"""Learns which pillar values are secret, and hides them wherever text leaves the engine."""

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

MASK = "**********"
SHORTEST = 4
_SECRET_WORD = re.compile(r"pass|pw|pin|keys?|(api|priv(ate)?|secret|access|auth)keys?|credentials?")
_SECRET_PART = re.compile(r"passw(or)?d|passphrase|secret|token")
# A key that ends in one of these describes a secret, as `password_file` does, and holds none.
_ABOUT_A_SECRET = re.compile(r"file|path|dir|url|name|type|size|bits|length|id|server|days|authentication")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NO_SECRET = re.compile(r"true|false|none|null|salt://\S+", re.IGNORECASE)
_DIFF_BLOCK = re.compile(r"^(?!--- )((?:-.*\n|\\ No newline.*\n)+)((?:\+.*\n?)+)", re.MULTILINE)


class Secrets:
    def __init__(self, key_globs: Iterable[str] = ()) -> None:
        self._key_globs = [str(glob) for glob in key_globs]
        self._forms: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def __bool__(self) -> bool:
        return bool(self._forms)

    def learn(self, secret: str) -> None:
        """Also learns it as quoting changes it, and line by line, as a diff or `indent` shows it."""
        secret = secret.strip()
        whole = {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], secret.replace("'", "'\"'\"'")}
        lines = {line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST}
        self._forms |= (whole | lines) - {""}
        self._pattern = None

    def learn_from(self, data: Any, *, secret: bool = False) -> None:
        if isinstance(data, dict):
            for key, value in data.items():
                self.learn_from(value, secret=secret or self.is_secret_key(str(key)))
        elif isinstance(data, list):
            for item in data:
                self.learn_from(item, secret=secret)
        elif secret and len(text := str(data)) >= SHORTEST and not _NO_SECRET.fullmatch(text):
            self.learn(text)

    def is_secret_key(self, key: str) -> bool:
        if any(fnmatchcase(key, glob) for glob in self._key_globs):
            return True
        words = [word.lower() for word in _WORD.findall(key)]
        if not words or _ABOUT_A_SECRET.fullmatch(words[-1]) or {"public", "pub"} & set(words):
            return False
        return any(_SECRET_WORD.fullmatch(word) or _SECRET_PART.search(word) for word in words)

    def mask_text(self, text: str) -> str:
        if not self._forms:
            return text
        if self._pattern is None:
            # A short secret is masked only as a whole word, or little else would be left to read.
            forms = sorted(self._forms, key=len, reverse=True)
            self._pattern = re.compile(
                "|".join(
                    re.escape(form) if len(form) >= SHORTEST else rf"(?<!\w){re.escape(form)}(?!\w)"
                    for form in forms
                )
            )
        masked = self._pattern.sub(MASK, text)
        if masked != text and text.startswith("---"):
            return _DIFF_BLOCK.sub(_hide_replaced_lines, masked)
        return masked

    def mask(self, data: Any) -> Any:
        if not self._forms:
            return data
        if isinstance(data, dict):
            masked: dict[Any, Any] = {}
            for key, value in data.items():
                shown = self.mask(key)
                while shown in masked:  # Two keys may differ only in their secrets.
                    shown = shown.replace(MASK, f"{MASK}*", 1) if MASK in shown else f"{shown}*"
                masked[shown] = self.mask(value)
            return masked
        if isinstance(data, list | tuple):
            return [self.mask(item) for item in data]
        if isinstance(data, str | bytes):
            return self.mask_text(data if isinstance(data, str) else data.decode(errors="replace"))
        return MASK if type(data) in (int, float) and str(data) in self._forms else data


def _hide_replaced_lines(block: re.Match[str]) -> str:
    """The lines that a secret replaces hold the secret before it, which the pillar no longer knows."""
    removed, added = block.groups()
    return re.sub(r"(?m)^-.*", f"-{MASK}", removed) + added if MASK in added else block[0]
