"""Who sent a request, by the token that came with it."""

import hmac
from collections.abc import Mapping
from dataclasses import replace

from rackwright_common.auth import host_access, keystone, noauth, secret_values, tokens
from rackwright_common.auth.caller import Caller
from rackwright_common.errors import Unauthorized
from rackwright_common.runtime import Runtime

_SCRAPER = Caller(name="metrics", system=True, roles=frozenset(["reader"]))


def caller(runtime: Runtime, headers: Mapping[str, str], request_line: str) -> Caller:
    """Keystone's access rules need the `request_line`: the method, a space and the path."""
    if not (secret := headers.get("x-auth-token")):
        where = "Keystone" if keystone.is_on(runtime.conf) else "the portal"
        raise Unauthorized(f"Sign in at {where}, and send the token as X-Auth-Token.")
    if noauth.is_on(runtime.conf):
        return noauth.believe(secret, headers)
    if keystone.is_on(runtime.conf) and not is_host(headers):
        return runtime.part(keystone.Keystone).identify(headers, request_line)
    with runtime.db.read() as conn:
        if is_host(headers):
            if host := host_access.holder(conn, secret):
                return host
            if host_access.was_revoked(conn, secret):
                raise Unauthorized(secret_values.REVOKED)
            raise Unauthorized("The server's database does not have this host's credential. Join again.")
        if token := tokens.find(conn, secret):
            if (second := headers.get("x-service-token")) and (service := tokens.find(conn, second)):
                return replace(token.caller, service_roles=service.caller.roles)
            return token.caller
    raise Unauthorized("The token is unknown, expired or revoked. Sign in again.")


def scraper(runtime: Runtime, headers: Mapping[str, str]) -> Caller | None:
    """Prometheus cannot sign in, and must be heard when the database is away."""
    if "authorization" not in headers:
        return None
    scheme, _, given = headers["authorization"].partition(" ")
    expected = runtime.conf.metrics.token
    if expected and scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), expected.encode()):
        return _SCRAPER
    raise Unauthorized("The Authorization header is not 'Bearer' and the value of [metrics] token.")


def is_host(headers: Mapping[str, str]) -> bool:
    return headers.get("x-auth-token", "").startswith(secret_values.HOST_CREDENTIAL)
