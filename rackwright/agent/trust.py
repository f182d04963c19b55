"""The CA that this host trusts for the control plane, which its join token pins."""

import warnings
from pathlib import Path

import urllib3

from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.remote import RemoteError, unreachable
from rackwright_common.tls import pins

_LARGEST = 2**20


def holds(path: Path, pin: str) -> bool:
    return path.exists() and pins.fingerprint(pins.certificates(path.read_text(errors="replace"))) == pin


def fetch(portal: str, pin: str, path: Path) -> None:
    """Nothing secret is sent, and nothing is believed but what has the pin's fingerprint."""
    url = f"{portal}/ca.pem"
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            urllib3.PoolManager(cert_reqs="CERT_NONE", retries=False, timeout=30) as pool,
            pool.request("GET", url, redirect=False, preload_content=False) as reply,
        ):
            if reply.status != 200:  # Its body is a stranger's, and of any size.
                raise RemoteError(f"{url} answered {reply.status}.", status=reply.status)
            found = pins.certificates(reply.read(_LARGEST).decode(errors="replace"))
    except urllib3.exceptions.HTTPError as error:
        raise unreachable(url, error) from error
    if pins.fingerprint(found) != pin:
        raise SetupError(
            f"{portal} does not have the CA that the join token names, so the token was not sent. "
            "The token is from another site, or something else answers at that address."
        )
    write_atomically(path, pins.as_pem(found), mode=0o644)
