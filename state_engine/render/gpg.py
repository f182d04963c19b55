"""Decrypts the PGP messages within data, with the `gpg` program."""

import re
from base64 import b64decode
from pathlib import Path
from typing import TYPE_CHECKING, Any

from state_engine.errors import StateFailed
from state_engine.source import Place

if TYPE_CHECKING:
    from state_engine.minion import Minion

_MESSAGE = re.compile(r"-----BEGIN PGP MESSAGE-----.*?-----END PGP MESSAGE-----\n?", re.DOTALL)
# Through base64, binary secrets survive and the plain text touches no disk.
COMMAND = ("bash", "-c", 'set -o pipefail; gpg --homedir "$0" --batch --no-tty --quiet --decrypt | base64')


def decrypt(minion: "Minion", data: Any, at: Place) -> Any:
    """Changes mappings and lists in place, so that their lines stay known."""
    if isinstance(data, dict | list):
        for key, value, place in list(at.entries(data)):
            data[key] = decrypt(minion, value, place)
    elif isinstance(data, str) and _MESSAGE.search(data):
        parts, messages = _MESSAGE.split(data), _MESSAGE.findall(data)
        plain = [
            _decrypt(minion, message, at) + after.encode()
            for message, after in zip(messages, parts[1:], strict=True)
        ]
        whole = parts[0].encode() + b"".join(plain)
        try:
            return whole.decode()
        except UnicodeDecodeError:
            return whole
    return data


def _decrypt(minion: "Minion", message: str, at: Place) -> bytes:
    keys = minion.opts["gpg_keydir"] or Path(minion.opts["config_dir"], "gpgkeys")
    if not Path(keys).is_dir():
        raise at.refusal(f"The value cannot be decrypted: the folder of keys, {keys}, does not exist.")
    try:
        encoded = minion.shell.check(*COMMAND, str(keys), stdin=message.replace("\\n", "\n"))
    except StateFailed as error:
        raise at.refusal(f"The value cannot be decrypted: {str(error).partition(': ')[2] or error}") from None
    plain = b64decode(encoded)
    minion.secrets.learn(plain.decode(errors="replace"))
    return plain
