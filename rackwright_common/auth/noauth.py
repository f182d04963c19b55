"""auth_strategy = noauth2: the token is USER[:PROJECT] and is believed. For test suites only."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from oslo_config import cfg

from rackwright_common.auth.caller import Caller, with_implied
from rackwright_common.errors import Forbidden
from rackwright_common.remote import is_loopback

_FORWARDING_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def is_on(conf: cfg.ConfigOpts) -> bool:
    return bool(conf.auth_strategy == "noauth2")


def refuse_if_on(conf: cfg.ConfigOpts, feature: str) -> None:
    """For features that would let whoever reaches the port run commands on hosts."""
    if is_on(conf):
        raise Forbidden(f"{feature} are switched off while auth_strategy is noauth2.")


def refuse_strangers(headers: Mapping[str, str]) -> None:
    """A proxy, or a web page that points its own name at loopback, would open this to anyone."""
    try:
        host = urlsplit(f"//{headers.get('host', '')}").hostname or ""
    except ValueError:
        host = ""
    if not is_loopback(host) or any(name in headers for name in _FORWARDING_HEADERS):
        raise Forbidden("With auth_strategy noauth2, only direct requests to a loopback address are served.")


def believe(token: str, headers: Mapping[str, str]) -> Caller:
    user, _, project = token[:64].partition(":")
    roles = {role.strip() for role in headers.get("x-roles", "admin" if user == "admin" else "").split(",")}
    system = "openstack-system-scope" in headers
    return Caller(user, user, None if system else project or user, system, with_implied(roles - {""}))
