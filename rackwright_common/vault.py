"""Encryption of the secrets that must be read back, such as BMC passwords."""

import fcntl
import hmac
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from rackwright_common import state_folder
from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_text


class Vault:
    """The key file has one key a line. The first encrypts; any may decrypt."""

    def __init__(self, key_file: Path) -> None:
        self.key_file = key_file

    def seal(self, secret: str) -> str:
        self._ensure_key()
        return self._keys().encrypt(secret.encode()).decode()

    def fingerprint(self, secret: str) -> str:
        """Equal for equal secrets, and of no use for guessing one without the key."""
        self._ensure_key()
        return hmac.new(self.key_file.read_bytes(), secret.encode(), "sha256").hexdigest()

    def _ensure_key(self) -> None:
        if not self._has_key():
            state_folder.create(self.key_file.parent)
            with self.key_file.with_suffix(".lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # Or two processes could each make the first key.
                if not self._has_key():
                    write_atomically(self.key_file, Fernet.generate_key() + b"\n")

    def open(self, sealed: str) -> str:
        try:
            return self._keys().decrypt(sealed).decode()
        except InvalidToken:
            raise SetupError(
                f"A stored secret was encrypted with a key that is not in {self.key_file}. "
                "Restore that file, or set the secret again."
            ) from None

    def _has_key(self) -> bool:
        return self.key_file.exists() and self.key_file.stat().st_size > 0

    def _keys(self) -> MultiFernet:
        try:
            return MultiFernet([Fernet(key) for key in read_text(self.key_file).split()])
        except ValueError:
            raise SetupError(f"The key file {self.key_file} is damaged. Restore it from a backup.") from None
