"""A stay's folder: everything that one guest has on this host."""

import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from rackwright_common.atomic_files import write_atomically
from rackwright_common.host import sysfs

_CONSOLE_BYTES = 256 * 1024


class Outcome(NamedTuple):
    """Of the last order that was carried through."""

    version: int
    boot_id: str
    error: str | None


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.disk = path / "disk.qcow2"  # It appears last, so then the rest is there.
        self.base = path / "base.img"  # A hard link into the image cache, if the disk builds on that.
        self.config_drive = path / "config.iso"
        self.console = path / "console.log"
        self.nvram = path / "nvram.fd"
        self.draft = path / "draft.qcow2"

    def create(self, server_uuid: str) -> None:
        for folder in (self.path.parent, self.path):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o711)  # QEMU has its own user, to whom libvirt gives the files.
        if not self.server_uuid():
            write_atomically(self.path / "server", server_uuid)

    def server_uuid(self) -> str | None:
        return sysfs.text(self.path / "server")

    def outcome(self) -> Outcome | None:
        try:
            return Outcome(**json.loads((self.path / "outcome.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def record(self, outcome: Outcome) -> None:
        write_atomically(self.path / "outcome.json", json.dumps(outcome._asdict()))

    def console_tail(self) -> str:
        tail = b""
        for path in (self.console, self.path / "console.log.0"):  # virtlogd rotates it.
            try:
                with path.open("rb") as file:
                    file.seek(max(0, file.seek(0, os.SEEK_END) - _CONSOLE_BYTES + len(tail)))
                    tail = file.read(_CONSOLE_BYTES - len(tail)) + tail
            except OSError:
                continue
        return tail.decode(errors="replace")

    def remove(self) -> None:
        if self.path.exists():
            shutil.rmtree(self.path)
