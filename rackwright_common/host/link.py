"""The agent's connection to the control plane: HTTP, under the host's own credential."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import requests

from rackwright_common.remote import RemoteError, direct_session, raise_for_refusal, unreachable


class Link:
    def __init__(self, credential: str, catalog: Mapping[str, str]) -> None:
        self._credential, self._catalog = credential, catalog
        self._per_thread = threading.local()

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
        if not hasattr(self._per_thread, "session"):
            self._per_thread.session = direct_session()
        try:
            with self._per_thread.session.request(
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
