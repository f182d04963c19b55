"""Encryption of the secrets that must be read back, such as BMC passwords."""

import hmac
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from rackwright_common import key_files
from rackwright_common.errors import SetupError


class Vault:
    """It reads the key file at each use, so a rotation needs no restart."""

    def __init__(self, key_file: Path) -> None:
        self.key_file = key_file

    def seal(self, secret: str) -> str:
        return Fernet(self._current()).encrypt(secret.encode()).decode()

    def fingerprint(self, secret: str) -> str:
        """Equal for equal secrets, and of no use for guessing one without the key."""
        return hmac.new(f"{self._current()}\n".encode(), secret.encode(), "sha256").hexdigest()

    def open(self, sealed: str) -> str:
        try:
            if keys := key_files.read(self.key_file):
                return MultiFernet([Fernet(key.secret) for key in keys]).decrypt(sealed).decode()
        except InvalidToken:
            pass
        raise SetupError(
            f"A stored secret was encrypted with a key that is not in {self.key_file}. "
            "Restore that file, or set the secret again."
        )

    def holds(self, sealed: str, secret: str) -> bool:
        try:
            return self.open(sealed) == secret
        except SetupError:
            return False

    def _current(self) -> str:
        return key_files.ensure(self.key_file)[0].secret
