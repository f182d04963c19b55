"""Letting the dashboard call APIs that are on other ports or machines than the portal. No other page may."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from oslo_config import cfg

from rackwright_common import portal_address
from rackwright_common.auth import noauth

_GRANTED = {
    "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Content-Type, X-Auth-Token, OpenStack-API-Version",
    "Access-Control-Max-Age": "600",
    "Vary": "Origin",
}


def permission(conf: cfg.ConfigOpts, headers: Mapping[str, str]) -> dict[str, str]:
    """The reply's headers for it, if the request is the dashboard's."""
    if not (origin := headers.get("origin")) or noauth.is_on(conf):
        return {}
    if configured := conf.endpoints.portal:
        portals = ["{0.scheme}://{0.netloc}".format(urlsplit(configured))]
    else:
        machine = headers.get("host", "").rpartition(":")[0]
        portals = [f"{scheme}://{machine}:{portal_address.PORT}" for scheme in ("http", "https")]
    return _GRANTED | {"Access-Control-Allow-Origin": origin} if origin in portals else {}
