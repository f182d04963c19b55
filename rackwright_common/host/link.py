"""The agent's connection to the control plane: HTTP, under the host's own credential."""

import threading
from collections.abc import Mapping
from typing import Any

import requests

from rackwright_common.remote import RemoteError, direct_session, raise_for_refusal, unreachable


class Link:
    def __init__(self, credential: str, catalog: Mapping[str, str]) -> None:
        self._credential, self._catalog = credential, catalog
        self._per_thread = threading.local()

    def call(self, service: str, method: str, path: str, body: object = None, *, timeout: float = 30) -> Any:
        """Raises RemoteError for a refusal or a failure to connect."""
        url = self._catalog[service] + path
        if not hasattr(self._per_thread, "session"):
            self._per_thread.session = direct_session()
        try:
            response = self._per_thread.session.request(
                method,
                url,
                json=body,
                headers={"X-Auth-Token": self._credential},
                timeout=(10, timeout),
                allow_redirects=False,  # The credential would follow a redirect anywhere.
            )
        except requests.RequestException as error:
            raise unreachable(url, error) from error
        raise_for_refusal(response)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise RemoteError(f"{url} answered with something other than JSON.", status=502) from None
