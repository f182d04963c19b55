"""The CA that this host trusts for the control plane, which its join token pins."""

import ssl
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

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
        with closing(_unverified(url)) as connection:
            connection.request("GET", urlsplit(url).path)
            reply = connection.getresponse()
            if reply.status != 200:  # Its body is a stranger's, and of any size.
                raise RemoteError(f"{url} answered {reply.status}.", status=reply.status)
            found = pins.certificates(reply.read(_LARGEST).decode(errors="replace"))
    except (OSError, UnicodeError, HTTPException) as error:
        raise unreachable(url, error) from error
    if pins.fingerprint(found) != pin:
        raise SetupError(
            f"{portal} does not have the CA that the join token names, so the token was not sent. "
            "The token is from another site, or something else answers at that address."
        )
    write_atomically(path, pins.as_pem(found), mode=0o644)


def _unverified(url: str) -> HTTPConnection:
    """Not urllib3's, whose warning about this cannot be silenced for one thread."""
    parts = urlsplit(url)
    if parts.scheme == "http":
        return HTTPConnection(parts.netloc, timeout=30)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return HTTPSConnection(parts.netloc, timeout=30, context=context)
