"""Gets the keys that sign apt repositories from key servers and Launchpad."""

import json
from urllib.parse import urlsplit

from state_engine.errors import StateFailed
from state_engine.files.downloads import read_url
from state_engine.system.openpgp import key_with_id

DEFAULT_SERVER = "hkps://keyserver.ubuntu.com"
LAUNCHPAD = "https://launchpad.net/api/1.0"


def _base(server: str) -> str:
    parts = urlsplit(server if "://" in server else f"{'hkp' if ':' in server else 'hkps'}://{server}")
    port = ":11371" if parts.scheme == "hkp" and not parts.port else ""
    return f"{'https' if parts.scheme.endswith('s') else 'http'}://{parts.netloc}{port}"


def fetch_key(key_id: str, server: str | None) -> bytes:
    base = _base(server or DEFAULT_SERVER)
    answer = read_url(f"{base}/pks/lookup?op=get&options=mr&search=0x{key_id}")
    # Anyone on a plain connection could hang the wanted subkey on a key of their own.
    if key := key_with_id(answer, key_id, subkeys=base.startswith("https")):
        return key
    raise StateFailed(f"{base} answered without the key {key_id}")


def ppa_key_id(owner: str, archive: str) -> str:
    try:
        key_id = json.loads(read_url(f"{LAUNCHPAD}/~{owner}/+archive/{archive}"))["signing_key_fingerprint"]
        return bytes.fromhex(key_id).hex().upper()
    except (ValueError, LookupError, TypeError):
        raise StateFailed(f"Launchpad names no signing key for ppa:{owner}/{archive}") from None
