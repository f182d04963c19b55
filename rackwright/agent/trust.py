"""The CA that this host trusts for the control plane, which its join token pins."""

import warnings
from pathlib import Path

import requests

from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.remote import RemoteError, direct_session, unreachable
from rackwright_common.tls import pins

_LARGEST = 2**20


def holds(path: Path, pin: str) -> bool:
    return path.exists() and pins.fingerprint(pins.certificates(path.read_text(errors="replace"))) == pin


def fetch(portal: str, pin: str, path: Path) -> None:
    """Nothing secret is sent, and nothing is believed but what has the pin's fingerprint."""
    url = f"{portal}/ca.pem"
    try:
        with warnings.catch_warnings(action="ignore"), direct_session() as session:
            reply = session.get(url, verify=False, timeout=(10, 30), allow_redirects=False, stream=True)
            if reply.status_code != 200:  # Its body is a stranger's, and of any size.
                raise RemoteError(f"{url} answered {reply.status_code}.", status=reply.status_code)
            found = pins.certificates(next(reply.iter_content(_LARGEST), b"").decode(errors="replace"))
    except requests.RequestException as error:
        raise unreachable(url, error) from error
    if pins.fingerprint(found) != pin:
        raise SetupError(
            f"{portal} does not have the CA that the join token names, so the token was not sent. "
            "The token is from another site, or something else answers at that address."
        )
    write_atomically(path, pins.as_pem(found), mode=0o644)
