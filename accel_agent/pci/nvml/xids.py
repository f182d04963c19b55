"""The Xid errors in the kernel's log. Listening through NVML would keep every GPU open."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from accel_agent.pci import functions

_XID = re.compile(r"^\d+,(\d+),[^;]*;NVRM: Xid \((?:PCI:)?([0-9a-fA-F:]+)[^)]*\): (\d+)(.*)", re.MULTILINE)


class Xid(NamedTuple):
    number: int  # Of the record, since the machine booted.
    card: str
    code: int
    message: str


def logged(kmsg: Path) -> list[Xid]:
    """Oldest first. Only root may read the log on most systems."""
    return [
        Xid(int(number), (functions.spelled(f"{card}.0") or "")[:-2], int(code), f"Xid {code}{rest[:200]}")
        for number, card, code, rest in _XID.findall(b"".join(_records(kmsg)).decode(errors="replace"))
    ]


def _records(kmsg: Path) -> Iterator[bytes]:
    with suppress(OSError):  # The end of the log is an error too.
        handle = os.open(kmsg, os.O_RDONLY | os.O_NONBLOCK)
        try:
            while True:
                with suppress(BrokenPipeError):  # The next record was overwritten meanwhile.
                    if not (record := os.read(handle, 8192)):
                        return
                    yield record
        finally:
            os.close(handle)
