"""A CD that boots a kernel and a ramdisk, with GRUB under UEFI and ISOLINUX under BIOS."""

import io
import os
import shlex
from collections.abc import Mapping
from typing import IO, Any

ESP, ISOLINUX, LDLINUX = "esp", "isolinux", "ldlinux"
_PATHS = {
    "kernel": "/kernel",
    "ramdisk": "/ramdisk",
    ESP: "/efi.img",
    ISOLINUX: "/isolinux/isolinux.bin",
    LDLINUX: "/isolinux/ldlinux.c32",
}
_FOLDERS = ("/.disk", "/boot", "/boot/grub", "/EFI", "/EFI/BOOT", "/isolinux")


def write(target: IO[bytes], parts: Mapping[str, IO[bytes]], arguments: str) -> None:
    import pycdlib

    grub = f"linux /kernel {shlex.join(arguments.split())}\ninitrd /ramdisk\nboot\n"
    syslinux = f"DEFAULT ramdisk\nLABEL ramdisk\nLINUX /kernel\nINITRD /ramdisk\nAPPEND {arguments}\n"
    texts = {
        "/.disk/info": "Rackwright\n",  # Debian's GRUB finds the CD by this file.
        "/boot/grub/grub.cfg": grub,
        "/EFI/BOOT/grub.cfg": grub,  # Where an ESP that was made for Ironic looks.
        "/isolinux/isolinux.cfg": syslinux,
    }
    files = {_PATHS[key]: file for key, file in parts.items()}
    files |= {path: io.BytesIO(text.encode()) for path, text in texts.items()}
    iso: Any = pycdlib.PyCdlib()
    iso.new(interchange_level=3, rock_ridge="1.09", vol_ident="RACKWRIGHT")
    for folder in _FOLDERS:
        iso.add_directory(_plain(folder), rr_name=folder.rpartition("/")[2])
    for path, file in files.items():
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        iso.add_fp(file, size, _plain_file(path), rr_name=path.rpartition("/")[2])
    if ISOLINUX in parts:
        iso.add_eltorito(_plain_file(_PATHS[ISOLINUX]), boot_load_size=4, boot_info_table=True)
    if ESP in parts:
        iso.add_eltorito(_plain_file(_PATHS[ESP]), platform_id=0xEF, efi=True)
    iso.write_fp(target)
    iso.close()
    target.flush()
    os.fsync(target.fileno())


def _plain(path: str) -> str:
    """Its name in ISO 9660 itself."""
    return path.upper().replace("/.", "/_")


def _plain_file(path: str) -> str:
    return f"{_plain(path)}{'' if '.' in path.rpartition('/')[2] else '.'};1"
