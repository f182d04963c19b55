"""The command API of ironic-python-agent."""

import hmac
import http.client
import json
import socket
import ssl
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

from pydantic import BaseModel, ValidationError

from inventory_api.deploying.image_sources import without_secrets
from inventory_api.states import Contact
from rackwright_common.errors import RackwrightError
from rackwright_common.http.models import LenientInput
from rackwright_common.remote import root_cause
from rackwright_common.tls import pins

TIME_LIMIT = 120  # Listing a large machine's hardware, or its logs, is one call.
_CONNECT_TIMEOUT = 5
_LONGEST_REPLY = 16 * 2**20
Model = TypeVar("Model", bound=BaseModel)


class RamdiskError(RackwrightError):
    """It has refused, or a command has failed."""


class Silence(RamdiskError):
    """It may answer later."""


class Command(LenientInput):
    command_name: str
    command_status: str
    command_error: Any = None
    command_result: Any = None

    def is_named(self, name: str) -> bool:
        """A command keeps its extension's name only if it failed at once."""
        return self.command_name.rpartition(".")[2] == name.rpartition(".")[2]

    def result(self) -> Any:
        if self.command_status == "SUCCEEDED":
            return self.command_result
        error = self.command_error
        told = [error.get("message"), error.get("details")] if isinstance(error, dict) else [error]
        text = ": ".join(dict.fromkeys(str(each) for each in told if each)) or self.command_status
        raise RamdiskError(f"The ramdisk says: {without_secrets(text[:2000]).rstrip('. ')}.")


class _Commands(LenientInput):
    commands: list[Command]


def parsed(model: type[Model], value: object) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise RamdiskError(
            f"The ramdisk's answer is not the agent's: {place[:80] or 'it'} is malformed."
        ) from None


class Ramdisk:
    """http.client, because the token is in the URL, and the other libraries log URLs."""

    def __init__(self, contact: Contact, token: str) -> None:
        self._contact, self._token = contact, token

    def commands(self) -> list[Command]:
        return parsed(_Commands, self._call("GET", None)).commands

    def send(self, name: str, parameters: Mapping[str, Any]) -> Command:
        return parsed(Command, self._call("POST", json.dumps({"name": name, "params": parameters})))

    def _call(self, method: str, body: str | None) -> object:
        where = f"The ramdisk at {self._contact['url']}"
        try:
            status, content = self._exchange(method, body)
        except (OSError, http.client.HTTPException) as error:
            raise Silence(f"{where} does not answer: {root_cause(error)[:200]}.") from None
        try:
            document = json.loads(content)
        except (ValueError, RecursionError):
            document = None
        if status == 200:
            return document
        said = document.get("faultstring") if isinstance(document, dict) else None
        kind = Silence if status == 409 or status >= 500 else RamdiskError
        raise kind(f"{where} answered {status}: {without_secrets(str(said or 'no reason was given')[:500])}")

    def _exchange(self, method: str, body: str | None) -> tuple[int, bytes]:
        with closing(self._connection()) as connection:
            connection.connect()
            self._check_certificate(connection.sock)
            connection.sock.settimeout(TIME_LIMIT)
            # A socket's timeout alone would let a trickle outlast the lease.
            cutter = threading.Timer(TIME_LIMIT, _cut, [connection.sock])
            cutter.daemon = True
            cutter.start()
            try:
                path = f"/v1/commands/?{urlencode({'agent_token': self._token})}"
                connection.request(method, path, body, {"Content-Type": "application/json"})
                reply = connection.getresponse()
                content = reply.read(_LONGEST_REPLY)
                if reply.length and len(content) < _LONGEST_REPLY:
                    raise http.client.IncompleteRead(b"")
                return reply.status, content
            finally:
                cutter.cancel()

    def _connection(self) -> http.client.HTTPConnection:
        url, address = urlsplit(self._contact["url"]), self._contact["address"]
        if url.scheme == "http":
            return http.client.HTTPConnection(address, url.port or 80, timeout=_CONNECT_TIMEOUT)
        if self._contact["certificate"]:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        else:
            context = ssl.create_default_context()
        return http.client.HTTPSConnection(
            address, url.port or 443, timeout=_CONNECT_TIMEOUT, context=context
        )

    def _check_certificate(self, sock: socket.socket) -> None:
        """By its bytes and not its dates, since a new machine's clock may be years off."""
        if isinstance(sock, ssl.SSLSocket) and (told := self._contact["certificate"]):
            shown = sock.getpeercert(binary_form=True) or b""
            if not any(hmac.compare_digest(shown, each) for each in pins.certificates(told)):
                raise RamdiskError(
                    f"{self._contact['url']} shows another certificate than the ramdisk's heartbeat gave."
                )


def _cut(sock: socket.socket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)
