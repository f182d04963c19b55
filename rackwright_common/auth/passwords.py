"""Password hashes: scrypt, stored as scrypt$N$r$p$salt$hash."""

import hashlib
import hmac
import secrets
import unicodedata

from rackwright_common.errors import Invalid

MIN_LENGTH, MAX_LENGTH = 8, 1024
_COST, _BLOCK = 2**14, 8


def generate() -> str:
    return secrets.token_hex(16)


def hashed(password: str, rounds: int) -> str:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise Invalid(f"A password needs {MIN_LENGTH} to {MAX_LENGTH} characters.")
    salt = secrets.token_hex(16)
    return f"scrypt${_COST}${_BLOCK}${rounds}${salt}${_scrypt(password, salt, _COST, _BLOCK, rounds)}"


def decoy(rounds: int) -> str:
    """A hash that nothing matches. Checking it makes an unknown user take as long as a known one."""
    return f"scrypt${_COST}${_BLOCK}${rounds}$00$"


def matches(password: str, stored: str) -> bool:
    _, cost, block, rounds, salt, expected = stored.split("$")
    return hmac.compare_digest(_scrypt(password, salt, int(cost), int(block), int(rounds)), expected)


def _scrypt(password: str, salt: str, cost: int, block: int, rounds: int) -> str:
    # Keyboards differ in how they compose accented letters.
    secret = unicodedata.normalize("NFC", password).encode(errors="surrogateescape")
    return hashlib.scrypt(secret, salt=bytes.fromhex(salt), n=cost, r=block, p=rounds, dklen=32).hex()
