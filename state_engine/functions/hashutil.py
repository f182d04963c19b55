"""Checksums and base64, for templates."""

from base64 import b64decode, b64encode
from hashlib import new

from state_engine.minion import Minion


def digest(minion: Minion, instr: str, checksum: str = "md5") -> str:
    return new(checksum, instr.encode()).hexdigest()


def md5_digest(minion: Minion, instr: str) -> str:
    return digest(minion, instr, "md5")


def sha256_digest(minion: Minion, instr: str) -> str:
    return digest(minion, instr, "sha256")


def sha512_digest(minion: Minion, instr: str) -> str:
    return digest(minion, instr, "sha512")


def base64_b64encode(minion: Minion, instr: str) -> str:
    return b64encode(instr.encode()).decode()


def base64_b64decode(minion: Minion, instr: str) -> str:
    return b64decode(instr).decode()


FUNCTIONS = [digest, md5_digest, sha256_digest, sha512_digest, base64_b64encode, base64_b64decode]
