"""Learns which pillar values are secret, and hides them wherever text leaves the engine."""

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

MASK = "**********"
SHORTEST = 4
_SECRET_WORD = re.compile(
    r"(?!by|com)\w*pass|\w*pwd?|psk|pin|keys?|(api|priv(ate)?|secret|access|auth)keys?|credentials?"
)
_SECRET_PART = re.compile(r"passw(or)?d|passphrase|secret|token")
# A key that ends in one of these describes a secret, as `password_file` does, and holds none.
_ABOUT_A_SECRET = re.compile(r"file|path|dir|url|name|type|size|bits|length|id|server|days|authentication")
_OF_DATA = re.compile(r"sort|foreign|partition|lookup|routing")  # As in `sort_key`.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NO_SECRET = re.compile(r"true|false|none|null|present|absent|salt://\S+", re.IGNORECASE)
_DIFF_BLOCK = re.compile(r"^(?!--- )((?:-.*\n|\\ No newline.*\n)+)((?:\+.*\n?)+)", re.MULTILINE)


class Secrets:
    def __init__(self, key_globs: Iterable[str] = ()) -> None:
        self._key_globs = [str(glob) for glob in key_globs]
        self.known: set[str] = set()
        self._forms: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def __bool__(self) -> bool:
        return bool(self._forms)

    def learn(self, secret: str) -> None:
        """Also learns it as quoting changes it, and line by line, as a diff or `indent` shows it."""
        self.known.add(secret := secret.strip())
        escaped = json.dumps(secret)[1:-1]
        whole = {
            secret,
            repr(secret)[1:-1],
            escaped,
            json.dumps(secret, ensure_ascii=False)[1:-1],
            re.sub("[<>&']", lambda found: f"\\u{ord(found[0]):04x}", escaped),  # The filter `tojson`.
            re.sub(r"\\u00([0-9a-f]{2})|\\u([0-9a-f]{4})", _yaml_escape, escaped),
            secret.replace("'", "''"),
            secret.replace("'", "'\"'\"'"),
        }
        lines = {line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST}
        self._forms |= (whole | lines) - {""}
        self._pattern = None

    def learn_from(self, data: Any, *, secret: bool = False) -> None:
        if isinstance(data, dict):
            for key, value in data.items():
                is_call = key == "key" and "mine_function" in data  # As of grains.get.
                self.learn_from(value, secret=secret or (self.is_secret_key(str(key)) and not is_call))
        elif isinstance(data, list):
            for item in data:
                self.learn_from(item, secret=secret)
        elif secret and len(text := str(data)) >= SHORTEST and not _NO_SECRET.fullmatch(text):
            self.learn(text)

    def is_secret_key(self, key: str) -> bool:
        if any(fnmatchcase(key, glob) for glob in self._key_globs):
            return True
        words = [word.lower() for word in _WORD.findall(key)]
        if words[-2:] == ["secret", "id"]:  # Vault's is a password.
            return True
        if words[-1:] == ["key"] and _OF_DATA.fullmatch("".join(words[-2:-1])):
            return False
        if not words or _ABOUT_A_SECRET.fullmatch(words[-1]) or {"public", "pub"} & set(words):
            return False
        return any(_SECRET_WORD.fullmatch(word) or _SECRET_PART.search(word) for word in words)

    def mask_text(self, text: str) -> str:
        if not self._forms:
            return text
        if self._pattern is None:
            self._pattern = re.compile("|".join(map(_pattern, sorted(self._forms, key=len, reverse=True))))
        masked = self._pattern.sub(MASK, text)
        return _hide_earlier_secrets(masked) if masked != text and text.startswith("---") else masked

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


def _pattern(form: str) -> str:
    # A short secret is masked only as a whole word, or little else would be left to read.
    if len(form) < SHORTEST:
        return rf"(?<!\w){re.escape(form)}(?!\w)"
    # YAML folds long text at a space, and a diff then puts its sign before the rest.
    return re.escape(form).replace("\\ ", r"(?: |\\?\n[-+ ]? *(?:\\ )?)")


def _hide_earlier_secrets(diff: str) -> str:
    """What a secret replaces is the secret before it, which the pillar no longer knows."""
    for label in set(re.findall(rf"(?m)^\+\s*(\w.*?){re.escape(MASK)}", diff)):
        diff = re.sub(rf"(?m)^(-\s*{re.escape(label)}).*", rf"\g<1>{MASK}", diff)
    return _DIFF_BLOCK.sub(_hide_replaced_lines, diff)


def _hide_replaced_lines(block: re.Match[str]) -> str:
    removed, added = block.groups()
    return re.sub(r"(?m)^-.*", f"-{MASK}", removed) + added if MASK in added else block[0]


def _yaml_escape(found: re.Match[str]) -> str:
    return f"\\x{found[1].upper()}" if found[1] else f"\\u{found[2].upper()}"
