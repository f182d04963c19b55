"""The dashboard's page and files. Its data comes from the same APIs as everyone's, with the user's token."""

import dataclasses
import functools
import html
import json
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from rackwright.backends import BACKENDS
from rackwright.portal import catalog
from rackwright_common import portal_address
from rackwright_common.auth import keystone
from rackwright_common.auth.rules import Open
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Empty, Route, Routes
from rackwright_common.http.streams import Download
from rackwright_common.remote import is_loopback

_FOLDER = Path(__file__).parents[1] / "dashboard"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; connect-src 'self'"
)
routes = Routes()


@routes.get("/dashboard/<path:name>", Open("The dashboard's own files are the same for everyone."))
def download_dashboard_file(call: Call, name: str) -> Download:
    if path := _files().get(name):
        return Download(path.read_bytes(), f"{_TYPES[path.suffix]}; charset=utf-8")
    raise NotFound(f"The dashboard has no file {name[:80]}.")


def at_root(others: Iterable[Route]) -> list[Route]:
    """The same routes, but that a browser gets the dashboard at /."""

    def for_browsers(route: Route) -> Route:
        @functools.wraps(route.handler)
        def handler(call: Call) -> object:
            return (
                _page(call) if call.headers.get("accept", "").startswith("text/html") else route.handler(call)
            )

        return dataclasses.replace(route, handler=handler)

    return [for_browsers(route) if (route.method, route.path) == ("GET", "/") else route for route in others]


def _page(call: Call) -> Download | Empty:
    if call.origin.startswith("http:") and not (is_loopback(call.address) or call.conf.ssl.allow_plain_http):
        # Before a password is typed. The same port speaks TLS.
        return Empty({"Location": call.url("/").replace("http:", "https:", 1)}, 302)
    urls = _apis(call)
    at_keystone = keystone.is_on(call.conf)
    signs_in_at = keystone.address(call.conf) if at_keystone else urls[catalog.IDENTITY]
    settings = {
        "apis": urls,
        "signIn": signs_in_at.rstrip("/").removesuffix("/v3"),
        "atKeystone": at_keystone,
    }
    own = urls[catalog.IDENTITY] if call.runtime.is_all_in_one else call.url("")
    page = (
        (_FOLDER / "index.html")
        .read_text()
        .format(
            files=html.escape(f"{urlsplit(own).path}/dashboard"), settings=html.escape(json.dumps(settings))
        )
    )
    elsewhere = {
        f"{url.scheme}://{url.netloc}" for url in map(urlsplit, (*urls.values(), signs_in_at)) if url.netloc
    }
    headers = {
        "Content-Security-Policy": " ".join([_POLICY, *sorted(elsewhere)]),
        "Referrer-Policy": "no-referrer",
    }
    return Download(page.encode(), "text/html; charset=utf-8", headers)


def _apis(call: Call) -> dict[str, str]:
    """Where one process has them all, the page keeps to the name under which it was reached."""
    if not call.runtime.is_all_in_one:
        return catalog.endpoints(call)
    base = urlsplit(call.origin).path
    paths = {each.api.service_type: f"{base}{each.api.prefix}{each.api.catalog_path}" for each in BACKENDS}
    return paths | {catalog.IDENTITY: base + portal_address.PREFIX}


@functools.cache
def _files() -> dict[str, Path]:
    return {str(path.relative_to(_FOLDER)): path for path in _FOLDER.rglob("*") if path.suffix in _TYPES}
