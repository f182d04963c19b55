"""A join token ends in the fingerprint of the CA, so a new host can tell the server from an impostor."""

import hashlib
import re
import ssl

from rackwright_common.errors import SetupError

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")


def certificates(pem: str) -> list[bytes]:
    """In DER. Whatever else the text holds, such as a key, is left out."""
    try:
        return [ssl.PEM_cert_to_DER_cert(block) for block in _CERTIFICATE.findall(pem)]
    except ValueError:
        return []


def as_pem(ders: list[bytes]) -> str:
    return "".join(map(ssl.DER_cert_to_PEM_cert, ders))


def fingerprint(ders: list[bytes]) -> str:
    """For one certificate, what `openssl x509 -fingerprint -sha256` prints."""
    return hashlib.sha256(b"".join(ders)).hexdigest()


def pinned(secret: str, authority: str | None) -> str:
    return f"{secret}.{fingerprint(certificates(authority))}" if authority else secret


def secret_of(token: str) -> str:
    return token.strip().partition(".")[0]


def pin_of(token: str) -> str | None:
    _, dot, pin = token.strip().partition(".")
    if dot and not re.fullmatch(r"[0-9a-f]{64}", pin):
        raise SetupError("The join token is cut short or damaged. Copy all of it.")
    return pin or None
