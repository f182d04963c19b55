"""The agent's connection to the control plane: HTTP(S), under the host's own credential."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import urllib3

from rackwright_common.errors import SetupError
from rackwright_common.remote import RemoteError, is_loopback, refusal, unreachable


class Link:
    """All duties share its connections, so that a host costs the server few handshakes and sockets.

    It uses no proxy and follows no redirect, since the credential would go along. Importing requests would
    add a tenth to the agent's memory.
    """

    def __init__(
        self,
        credential: str,
        catalog: Mapping[str, str],
        authority: Path | None = None,
        *,
        allow_plain: bool = False,
    ) -> None:
        for url in () if allow_plain else catalog.values():
            if (parts := urlsplit(url)).scheme == "http" and not is_loopback(parts.hostname or ""):
                raise SetupError(
                    f"This host's credential would cross the network unencrypted to {url}. "
                    "Use https://, on the same port, or give the agent --allow-plain-http."
                )
        self._credential, self._catalog = credential, catalog
        trusted = str(authority) if authority else os.environ.get("REQUESTS_CA_BUNDLE")
        self._pool = urllib3.PoolManager(maxsize=8, ca_certs=trusted, retries=False)

    def call(self, service: str, method: str, path: str, body: object = None, *, timeout: float = 30) -> Any:
        """Raises RemoteError for a refusal or a failure to connect."""
        sent = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} if sent else {}
        with self._reply(service, method, path, timeout, sent, headers) as response:
            try:
                return json.loads(content) if (content := response.read()) else None
            except ValueError:
                said = f"{self._catalog[service]}{path} answered with something other than JSON."
                raise RemoteError(said, status=502) from None

    def download(self, service: str, path: str) -> Iterator[bytes]:
        with self._reply(service, "GET", path, 30, None, {}) as response:
            yield from response.stream(256 * 1024)

    def upload(self, service: str, path: str, file: BinaryIO) -> None:
        length = {"Content-Length": str(os.fstat(file.fileno()).st_size - file.tell())}
        with self._reply(service, "PUT", path, 600, file, length) as response:
            response.read()

    @contextmanager
    def _reply(
        self,
        service: str,
        method: str,
        path: str,
        timeout: float,
        body: bytes | BinaryIO | None,
        headers: Mapping[str, str],
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        url = self._catalog[service] + path
        try:
            # Read to its end, a response gives its connection back. Otherwise this closes both.
            with self._pool.request(
                method,
                url,
                body=body,
                headers={"X-Auth-Token": self._credential, **headers},
                # Sending counts as connecting.
                timeout=urllib3.Timeout(connect=30 if body else 10, read=timeout),
                redirect=False,
                preload_content=False,
            ) as response:
                if response.status >= 300:
                    raise refusal(url, response.status, response.reason, response.read())
                yield response
        except urllib3.exceptions.HTTPError as error:
            raise unreachable(url, error) from error
