"""The agent's connection to the control plane: HTTP(S), under the host's own credential."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import requests

from rackwright_common.errors import SetupError
from rackwright_common.remote import RemoteError, direct_session, is_loopback, raise_for_refusal, unreachable


class Link:
    """All duties share its connections, so that a host costs the server few handshakes and sockets."""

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
        self._session = direct_session()
        if authority:
            self._session.verify = str(authority)

    def call(self, service: str, method: str, path: str, body: object = None, *, timeout: float = 30) -> Any:
        """Raises RemoteError for a refusal or a failure to connect."""
        with self._reply(service, method, path, json=body, timeout=(10, timeout)) as response:
            try:
                return response.json() if response.content else None
            except ValueError:
                raise RemoteError(
                    f"{response.url} answered with something other than JSON.", status=502
                ) from None

    def download(self, service: str, path: str) -> Iterator[bytes]:
        with self._reply(service, "GET", path, stream=True, timeout=(10, 30)) as response:
            yield from response.iter_content(256 * 1024)

    def upload(self, service: str, path: str, file: BinaryIO) -> None:
        with self._reply(service, "PUT", path, data=file, timeout=(30, 600)):
            pass

    @contextmanager
    def _reply(self, service: str, method: str, path: str, **more: Any) -> Iterator[requests.Response]:
        url = self._catalog[service] + path
        try:
            with self._session.request(
                method,
                url,
                headers={"X-Auth-Token": self._credential},
                allow_redirects=False,  # The credential would follow a redirect anywhere.
                **more,
            ) as response:
                raise_for_refusal(response)
                yield response
        except requests.RequestException as error:
            raise unreachable(url, error) from error
