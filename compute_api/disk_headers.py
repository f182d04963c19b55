"""Reading what a disk image says of itself, without a tool that would follow it. Hosts use this too."""

import struct
from typing import BinaryIO, NamedTuple

from rackwright_common.errors import Invalid

FORMATS = ("qcow2", "raw")
_QCOW = struct.Struct(">4sIQIIQI36xQ")  # Up to the incompatible features of version 3.
_HAS_DATA_FILE = 1 << 2
_OTHERS = {
    b"KDMV": "VMDK",
    b"# Disk Descriptor": "VMDK",
    b"vhdxfile": "VHDX",
    b"conectix": "VHD",
    b"QED\0": "QED",
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\x03\x04": "zip",
}


class Disk(NamedTuple):
    format: str
    virtual_size: int


def read(file: BinaryIO, declared: str | None) -> Disk:
    """Raises Invalid, with a clause about "it", for one that no guest may boot from."""
    head, size = file.read(_QCOW.size), file.seek(0, 2)
    if declared not in (None, *FORMATS):
        raise Invalid(f"its disk_format is {declared}, and a guest needs qcow2 or raw.")
    if kind := next((name for magic, name in _OTHERS.items() if head.startswith(magic)), None):
        raise Invalid(f"it is a {kind} file. Unpack it, or convert it to qcow2 or raw.")
    found = _qcow2(head) if head.startswith(b"QFI\xfb") else Disk("raw", size)
    if declared not in (None, found.format):
        raise Invalid(f"its disk_format is {declared}, but its data is {found.format}. Upload it as that.")
    if not found.virtual_size:
        raise Invalid("it is empty.")
    return found


def _qcow2(head: bytes) -> Disk:
    if len(head) < _QCOW.size:
        raise Invalid("its qcow2 header is cut short.")
    _, version, backing_offset, _, _, size, encryption, features = _QCOW.unpack(head)
    if version not in (2, 3):
        raise Invalid(f"it is qcow version {version}. Convert it to qcow2.")
    if backing_offset or (version == 3 and features & _HAS_DATA_FILE):
        which = "backing" if backing_offset else "data"
        raise Invalid(
            f"it names a {which} file, which would be read from the host. Flatten it with qemu-img convert."
        )
    if encryption:
        raise Invalid("it is encrypted.")
    return Disk("qcow2", size)
