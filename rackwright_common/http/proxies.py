"""Behind a reverse proxy: who the client is, and the URL that it used."""

import ipaddress
import logging
import re
from collections.abc import Mapping
from typing import NamedTuple

from oslo_config import cfg

from rackwright_common.errors import Invalid

LOG = logging.getLogger(__name__)

_HOST = re.compile(r"([A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(:[0-9]{1,5})?")
_PREFIX = re.compile(r"(/[A-Za-z0-9._~-]+){0,16}")
_USUAL_PORTS = {"http": "80", "https": "443"}


class Client(NamedTuple):
    address: str
    scheme: str
    host: str  # With its port, if that is not the scheme's.
    prefix: str = ""  # That the proxy took off the path.

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}{self.prefix}"


class Proxies:
    """Only X-Forwarded-* is read. Proxies pass a client's own Forwarded header on untouched."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        settings = conf.oslo_middleware
        self._trusted = settings.trusted_proxies if settings.enable_proxy_headers_parsing else []
        self._has_warned = False

    def client(self, peer: Client, headers: Mapping[str, str]) -> Client:
        if "x-forwarded-for" not in headers and "x-forwarded-proto" not in headers:
            return peer
        if not self._trusts(peer.address):
            if not self._has_warned:
                self._has_warned = True
                LOG.warning(
                    "%s sends X-Forwarded headers, which are ignored. If it is your proxy, set "
                    "[oslo_middleware] enable_proxy_headers_parsing and trusted_proxies.",
                    peer.address,
                )
            return peer
        scheme = (_last(headers, "proto") or peer.scheme).lower()
        host, port = _last(headers, "host") or peer.host, _last(headers, "port")
        if port and port != _USUAL_PORTS.get(scheme) and not re.search(r":\d+$", host):
            host = f"{host}:{port}"
        prefix = _last(headers, "prefix").rstrip("/")
        if not (scheme in _USUAL_PORTS and _HOST.fullmatch(host) and _PREFIX.fullmatch(prefix)):
            raise Invalid("The proxy's X-Forwarded-Proto, -Host, -Port and -Prefix do not make a URL.")
        return Client(self.address(peer.address, headers.get("x-forwarded-for", "")), scheme, host, prefix)

    def address(self, peer: str, forwarded_for: str) -> str:
        """Each proxy adds its peer on the right. What is left of the first stranger may be made up."""
        hops = [hop.strip() for hop in forwarded_for.split(",") if hop.strip()]
        while hops and self._trusts(peer):
            peer = str(parsed_ip(hops.pop()) or "unknown")
        return peer

    def _trusts(self, address: str) -> bool:
        return bool(
            self._trusted and (ip := parsed_ip(address)) and any(ip in each for each in self._trusted)
        )


def _last(headers: Mapping[str, str], name: str) -> str:
    return headers.get(f"x-forwarded-{name}", "").rpartition(",")[2].strip()


def parsed_ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Some proxies add the client's port."""
    found = re.fullmatch(r"\[(.*)\](?::\d+)?|([\d.]+):\d+|(.*)", text, re.DOTALL)
    try:
        ip = ipaddress.ip_address("".join(found.groups("")).partition("%")[0] if found else "")
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip
