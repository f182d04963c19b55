"""Reads OpenPGP public keys (RFC 4880) far enough to tell them apart. A new machine may lack gpg."""

import re
from base64 import b64decode, encodebytes
from collections.abc import Iterator
from hashlib import sha1

from state_engine.errors import StateFailed

_PUBLIC_KEY, _PUBLIC_SUBKEY = 6, 14


def unarmoured(data: bytes) -> bytes:
    if b"-----BEGIN PGP" not in data:
        return data
    # Armour is base64 between a blank line and a checksum.
    blocks = re.findall(rb"BEGIN PGP.*?\n\s*\n(.*?)\n\s*(?:=|-----END)", data, re.DOTALL)
    return b"".join(map(b64decode, blocks))


def armoured(data: bytes) -> bytes:
    if not data or b"-----BEGIN PGP" in data:
        return data
    return b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n%b-----END PGP PUBLIC KEY BLOCK-----\n" % encodebytes(
        data
    )


def _packets(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The tag, the body and the whole of each."""
    start = 0
    while start < len(data):
        first, second, third = data[start : start + 3].ljust(3, b"\0")
        if not first & 0x80:
            raise StateFailed("The data is no OpenPGP key")
        if not first & 0x40:
            tag, body = first >> 2 & 15, start + 1 + (1 << (first & 3))
            size = int.from_bytes(data[start + 1 : body])
        elif second < 192:
            tag, body, size = first & 63, start + 2, second
        elif second < 255:
            tag, body, size = first & 63, start + 3, ((second - 192) << 8) + third + 192
        else:
            tag, body, size = first & 63, start + 6, int.from_bytes(data[start + 2 : start + 6])
        yield tag, data[body : body + size], data[start : body + size]
        start = body + size


def key_with_id(data: bytes, key_id: str, *, subkeys: bool) -> bytes | None:
    """The one key whose fingerprint ends in `key_id`, without any other that `data` holds."""
    keys: list[bytearray] = []
    matches = set()
    for tag, body, whole in _packets(unarmoured(data)):
        if tag == _PUBLIC_KEY or not keys:
            keys.append(bytearray())
        keys[-1] += whole
        if (tag == _PUBLIC_KEY or (subkeys and tag == _PUBLIC_SUBKEY)) and len(body) < 2**16:
            fingerprint = sha1(b"\x99" + len(body).to_bytes(2) + body).hexdigest()
            if fingerprint.endswith(key_id.lower()):
                matches.add(len(keys) - 1)
    if len(matches) > 1:
        raise StateFailed(f"Several keys have the ID {key_id}; give the whole fingerprint")
    return bytes(keys[matches.pop()]) if matches else None
