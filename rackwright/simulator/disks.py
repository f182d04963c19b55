"""A simulated machine's disk, and images for it."""

import base64
import gzip
import io
import os
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Disk:
    """It keeps what a test or a boot looks at, and not the image itself."""

    written: str | None = None  # The image's checksum.
    config_drive: dict[str, bytes] = field(default_factory=dict)
    history: list[str] = field(default_factory=list)  # Each write and erasure that was begun.

    def erase(self, how: str) -> None:
        self.history.append(how)
        self.written, self.config_drive = None, {}


def image(size: int) -> bytes:
    """A partition table, and noise."""
    return bytes(446) + b"\x80" + bytes(63) + b"\x55\xaa" + os.urandom(size - 512)


def files_of(config_drive: str) -> dict[str, bytes]:
    content = gzip.decompress(base64.b64decode(config_drive))
    return read_folder(content, "/openstack/latest")


def read_folder(iso_image: bytes, folder: str) -> dict[str, bytes]:
    import pycdlib

    iso: Any = pycdlib.PyCdlib()
    iso.open_fp(io.BytesIO(iso_image))
    files = {}
    for name in next(iso.walk(rr_path=folder))[2]:
        iso.get_file_from_iso_fp(file := io.BytesIO(), rr_path=f"{folder}/{name}")
        files[name] = file.getvalue()
    return files
