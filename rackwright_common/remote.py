"""What clients of our APIs share: a session, and the reason inside each API's shape of error."""

import ipaddress
import json
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rackwright_common.errors import RackwrightError

if TYPE_CHECKING:
    import requests

_HINTS = {
    "Connection refused": "Check that it runs, and listens there.",
    "WRONG_VERSION_NUMBER": "It does not speak TLS there.",
    "mismatch": "Use a name that the certificate has, or add this one to [ssl] names on the server.",
    "not yet valid": "Check this machine's clock.",
    "unable to get local issuer": "Its CA is not trusted here. Give a user the server's ca.pem, "
    "or an agent a new join token.",
}


class RemoteError(RackwrightError):
    """A server refused or could not be reached."""

    def __init__(self, message: str, *, status: int, body: Mapping[str, Any] | None = None) -> None:
        super().__init__(message, code="remote")
        self.status, self.body = status, body or {}

    @property
    def may_pass(self) -> bool:
        """Whether the same request can succeed later."""
        return self.status >= 500 or self.status in (408, 429)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def direct_session() -> "requests.Session":
    """A session that ignores proxy settings. Those lead to the internet, where credentials must not go."""
    import requests

    session = requests.Session()
    session.trust_env = False
    session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
    return session


def innermost(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def root_cause(error: BaseException) -> str:
    """The innermost reason, such as "Connection refused", without the wrappers that requests adds."""
    error = innermost(error)
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def unreachable(url: str, error: BaseException) -> RemoteError:
    cause = root_cause(error)
    hint = next((hint for sign, hint in _HINTS.items() if sign in cause), "")
    cause = re.sub(r"^\[SSL: \w+\] | \(_ssl.c:\d+\)", "", cause).rstrip(".")
    return RemoteError(f"Cannot reach {url}: {cause}. {hint}".rstrip(), status=503)


def raise_for_refusal(response: "requests.Response") -> None:
    if response.status_code >= 300:
        raise refusal(response.url, response.status_code, response.reason, response.content)


def refusal(url: str, status: int, phrase: str | None, content: bytes) -> RemoteError:
    try:
        body = dict(json.loads(content))
    except (ValueError, TypeError):
        body = {}
    return RemoteError(_reason(body) or f"{url} answered {status} {phrase}.", status=status, body=body)


def _reason(body: Mapping[str, Any]) -> str | None:
    try:
        if "error_message" in body:
            return str(json.loads(body["error_message"])["faultstring"])
        if "errors" in body:
            return str(body["errors"][0]["detail"])
        return str(next(iter(body.values()))["message"])
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration):
        return None
