"""A signed-in client of the public APIs, for the commands and the demo."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import requests
from keystoneauth1 import access, exceptions, session
from keystoneauth1.identity import v3

from rackwright_common.errors import SetupError
from rackwright_common.remote import RemoteError, direct_session, raise_for_refusal, unreachable

_PORTAL_IN_KEYSTONE = "rackwright"  # There, "identity" is Keystone itself.
_VERSIONS = {"baremetal": "1.96", "compute": "2.88", "placement": "1.39", "accelerator": "2.3"}


def segment(text: str) -> str:
    """A user's text as one part of a URL's path."""
    return quote(text, safe="", errors="replace")


def _domain(of: str, credentials: Mapping[str, str]) -> dict[str, Any]:
    given = {
        name: credentials[name] for name in (f"{of}_domain_id", f"{of}_domain_name") if name in credentials
    }
    return given or {f"{of}_domain_id": "default"}


class Client:
    def __init__(self, credentials: Mapping[str, str], timeout: float = 600) -> None:
        self._auth_url = credentials["auth_url"].rstrip("/").removesuffix("/v3")
        self._user = credentials["username"]
        self._auth = v3.Password(
            f"{self._auth_url}/v3",
            username=credentials["username"],
            password=credentials["password"],
            project_id=credentials.get("project_id"),
            project_name=credentials.get("project_name"),
            **_domain("user", credentials),
            **_domain("project", credentials),
            system_scope=credentials.get("system_scope"),
        )
        self._place = {
            name: credentials[name] for name in ("region_name", "interface") if name in credentials
        }
        direct = direct_session()
        trusted = credentials.get("cacert") or direct.verify
        self._session = session.Session(self._auth, session=direct, verify=trusted, timeout=timeout)

    def call(self, service: str, method: str, path: str, body: object = None, **query: object) -> Any:
        """`path` starts at the service's URL in the catalog, or is a whole URL from a `next` link."""
        response = self.request(service, method, path, json=body, params=query)
        return response.json() if response.content else None

    def sign_in(self) -> access.AccessInfo:
        """Any call does this if need be."""
        with self._reaching(self._auth_url):
            return self._auth.get_access(self._session)

    def request(self, service: str, method: str, path: str, **more: Any) -> requests.Response:
        with self._reaching(self._auth_url):
            root = self._root(service)
        url = f"{root}{path}" if path.startswith("/") else path
        headers = {"OpenStack-API-Version": f"{service} {_VERSIONS[service]}"} if service in _VERSIONS else {}
        with self._reaching(url):
            response = self._session.request(url, method, headers=headers, raise_exc=False, **more)
        raise_for_refusal(response)
        return response

    def each(self, service: str, path: str, key: str, **query: object) -> Iterator[Any]:
        """Every item of a list that has pages."""
        page = self.call(service, "GET", path, **query)
        yield from page[key]
        while url := page.get("next") or next((link["href"] for link in page.get(f"{key}_links", ())), None):
            page = self.call(service, "GET", url)
            yield from page[key]

    def disconnect(self) -> None:
        """Before a fork, so that two processes never share a socket. The next call connects again."""
        self._session.session.close()

    def _root(self, service: str) -> str:
        catalog = self._auth.get_access(self._session).service_catalog
        is_ours = any(entry["id"] == "identity" for entry in catalog.catalog)
        kind = _PORTAL_IN_KEYSTONE if service == "identity" and not is_ours else service
        if not (urls := catalog.get_urls(service_type=kind, **self._place)):
            raise SetupError(
                f"The catalog at {self._auth_url} has no endpoint of the type {kind}. Register it."
            )
        return str(urls[0]).rstrip("/")

    @contextmanager
    def _reaching(self, url: str) -> Iterator[None]:
        try:
            yield
        except exceptions.HttpError as error:
            hint = "no portal is there. Under 'rackwright serve', auth_url ends in /identity."
            reason = hint if error.http_status == 404 else error.message
            raise RemoteError(
                f"Cannot sign in at {self._auth_url} as {self._user}: {reason}", status=error.http_status
            ) from error
        except exceptions.ClientException as error:
            raise unreachable(url, error) from error
