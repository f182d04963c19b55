"""Encryption of the secrets that must be read back, such as BMC passwords."""

from contextlib import suppress
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from rackwright_common import state_folder
from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_text


class Vault:
    """The key file has one key a line. The first encrypts; any may decrypt."""

    def __init__(self, key_file: Path) -> None:
        self._key_file = key_file

    def seal(self, secret: str) -> str:
        if not self._key_file.exists():
            state_folder.create(self._key_file.parent)
            with suppress(FileExistsError):  # Another thread or process made it first.
                write_atomically(self._key_file, Fernet.generate_key() + b"\n", replace=False)
        return self._keys().encrypt(secret.encode()).decode()

    def open(self, sealed: str) -> str:
        try:
            return self._keys().decrypt(sealed).decode()
        except InvalidToken:
            raise SetupError(
                f"A stored secret was encrypted with a key that is not in {self._key_file}. "
                "Restore that file, or set the secret again."
            ) from None

    def _keys(self) -> MultiFernet:
        try:
            return MultiFernet([Fernet(key) for key in read_text(self._key_file).split()])
        except ValueError:
            raise SetupError(f"The key file {self._key_file} is damaged. Restore it from a backup.") from None
