"""The image that a node's instance_info names, checked as far as it can be before a machine is touched."""

import gzip
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from inventory_api import images
from rackwright_common.errors import Invalid, did_you_mean

KEYS = (
    *("image_source", "image_url", "image_checksum", "image_os_hash_algo", "image_os_hash_value"),
    *("image_disk_format", "image_type", "kernel", "ramdisk"),
)
_ALGORITHMS = {32: "md5", 64: "sha256", 96: "sha384", 128: "sha512"}
_LONGEST_LOGS = 64 * 2**20
_URL = re.compile(r"https?://[!-~]{1,4096}")
_PACKED = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
    b"PK\3": "zip",
}


@dataclass(frozen=True)
class Source:
    name: str  # Fit to be shown.
    image_uuid: str | None
    url: str | None
    checksum: dict[str, str]  # In the ramdisk's terms.
    disk_format: str | None  # None if the ramdisk is to find out.
    size: int | None = None  # Of the download.
    size_on_disk: int | None = None


def resolve(conn: sa.Connection, state_path: Path, info: Mapping[str, Any]) -> Source:
    if not (given := info.get("image_source")) or not isinstance(given, str):
        raise Invalid("instance_info.image_source: name an image, or the URL of one.")
    if info.get("image_type") == "partition" or info.get("kernel") or info.get("ramdisk"):
        raise Invalid("instance_info: only whole-disk images are supported, with no kernel or ramdisk.")
    checksum = _checksum(info)
    if re.match(r"\w+://", given := given.strip().removeprefix("glance://")):
        return _at_url(given, checksum, info.get("image_disk_format"))
    return _stored(conn, state_path, given, checksum)


def without_secrets(text: str) -> str:
    """Each URL in it loses its password and its query, which may be a signature."""
    return re.sub(r"(https?://)(?:[^\s/]*@)?([^\s?]*)(?:\?\S*)?", r"\1\2", text)


def scrubbed(logs: bytes, source: Source) -> bytes | None:
    """The agent logs the URLs that it reads. A secret becomes as many stars, so the tar stays whole."""
    urls = [
        url for url in (source.url, source.checksum.get("checksum")) if url and without_secrets(url) != url
    ]
    if not urls:
        return logs
    try:
        content = zlib.decompressobj(wbits=31).decompress(logs, _LONGEST_LOGS)
    except zlib.error:
        return None
    for parts in map(urlsplit, urls):
        for secret in filter(None, (parts.netloc.rpartition("@")[0], parts.query)):
            content = content.replace(secret.encode(), b"*" * len(secret))
    return gzip.compress(content, 1)


def _at_url(url: str, checksum: dict[str, str], disk_format: object) -> Source:
    try:
        parts = urlsplit(url) if _URL.fullmatch(url) else None
    except ValueError:
        parts = None
    if not (parts and parts.hostname):
        raise Invalid(
            "instance_info.image_source: a URL must begin with http:// or https://, with no spaces."
        )
    if not checksum:
        raise Invalid(
            "instance_info.image_checksum: an image at a URL needs its SHA-256 or SHA-512, or the URL of a "
            "file of checksums."
        )
    if parts.path.endswith((".gz", ".xz", ".zst", ".bz2", ".zip")):
        raise Invalid(
            "instance_info.image_source: the ramdisk does not unpack images. Give a raw or qcow2 one."
        )
    if disk_format not in (None, "raw", "qcow2"):
        raise Invalid("instance_info.image_disk_format: this must be raw or qcow2.")
    known = str(disk_format) if disk_format else "raw" if parts.path.endswith(".raw") else None
    return Source(without_secrets(url), None, url, checksum, known)


def _stored(conn: sa.Connection, state_path: Path, ident: str, checksum: dict[str, str]) -> Source:
    if not (image := images.newest_active(conn, ident)):
        raise Invalid(
            f"instance_info.image_source: there is no image {ident[:255]} with data. Upload one with "
            f"'openstack image create --file'.{did_you_mean(ident, images.names(conn))}"
        )
    name = image.name or image.uuid
    own = {"md5": image.checksum, "sha256": image.sha256, "sha512": image.os_hash_value}
    known = own.get(checksum.get("os_hash_algo", ""))
    if known and known != checksum["os_hash_value"]:
        raise Invalid(
            f"The checksum is wrong: the image {name} has the {checksum['os_hash_algo']} {known}. "
            "It needs none in instance_info."
        )
    if known or "os_hash_algo" not in checksum:
        checksum = {"os_hash_algo": "sha512", "os_hash_value": image.os_hash_value}
    disk_format, size_on_disk = _layout(name, images.head(conn, state_path, image, 512), image.size)
    least = max(size_on_disk, image.min_disk * 2**30)
    return Source(name, image.uuid, None, checksum, disk_format, image.size, least)


def _layout(name: str, head: bytes, size: int) -> tuple[str, int]:
    """By its content, since the openstack client calls every upload raw unless it is told."""
    if head.startswith(b"QFI\xfb"):
        return "qcow2", int.from_bytes(head[24:32])
    if head[510:] == b"\x55\xaa" and any(head[446:510]) and not head.startswith(b"MZ"):
        return "raw", size
    packer = next((kind for start, kind in _PACKED.items() if head.startswith(start)), None)
    why = f"It is compressed with {packer}: unpack it." if packer else "It has no partition table."
    raise Invalid(f"The image {name} is not a whole disk in raw or qcow2. {why}")


def _checksum(info: Mapping[str, Any]) -> dict[str, str]:
    key = "image_os_hash_value" if info.get("image_os_hash_value") else "image_checksum"
    if not (text := str(info.get(key) or "").strip()):
        return {}
    if _URL.fullmatch(text):
        return {"checksum": text}
    # As sha256sum prints it, or as a registry does.
    found = re.fullmatch(r"(?:(\w+):)?([0-9a-f]+)(?:\s.*)?", text.lower())
    if not (found and (algorithm := _ALGORITHMS.get(len(found[2])))):
        raise Invalid(f"instance_info.{key}: this is not a SHA-256, SHA-512 or MD5 in hex, nor a URL.")
    named = found[1] or (key != "image_checksum" and info.get("image_os_hash_algo")) or algorithm
    if str(named).lower() != algorithm:
        raise Invalid(f"instance_info.{key}: this has the length of {algorithm}, not of {str(named)[:20]}.")
    return {"os_hash_algo": algorithm, "os_hash_value": found[2]}
