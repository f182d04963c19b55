"""Keeps compiled templates between runs. Only the compiling is saved: every run renders afresh."""

import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import CodeType

import jinja2


class CodeCache:
    """One file for each template, replaced when its text changes, so the folder does not grow with edits."""

    def __init__(self, folder: Path, variant: str) -> None:
        self._folder = folder
        self._variant = variant
        ours = [Path(__file__).with_name(name).stat().st_mtime_ns for name in ("sandbox.py", "tags.py")]
        self._compiler = f"{sys.version} {jinja2.__file__} {Path(jinja2.__file__).stat().st_mtime_ns} {ours}"
        self._usable = False
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Whoever can write here could run code as us.
            status = folder.lstat()
            self._usable = status.st_uid == os.geteuid() and not status.st_mode & 0o022

    def get(self, name: str, text: str, make: Callable[[], CodeType]) -> CodeType:
        if not self._usable:
            return make()
        path = f"{self._folder}/{_digest(self._variant, name).hex()}"
        stamp = _digest(self._compiler, text)
        with suppress(OSError), open(path, "rb") as stream:  # noqa: PTH123 - A Path costs more than the read.
            stored = stream.read()
            if (
                stored[:64] == stamp + sha256(stored[64:]).digest()
                and os.fstat(stream.fileno()).st_uid == os.geteuid()
            ):
                code: CodeType = marshal.loads(stored[64:])
                return code
        frozen = marshal.dumps(code := make())
        # The checksum shows a file that a crash or another run left half written.
        with suppress(OSError):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600)
            with os.fdopen(descriptor, "wb") as output:
                output.write(stamp + sha256(frozen).digest() + frozen)
        return code


def _digest(*parts: str) -> bytes:
    return sha256("\0".join(parts).encode(errors="surrogatepass")).digest()
