"""Join tokens, joining, hosts' credentials, and retiring."""

import socket
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from inspector.report import Identifying
from inventory_api import agent_bundles
from rackwright.portal import catalog, joining, retiring
from rackwright_common import events, portal_address
from rackwright_common.auth import host_access, noauth, secret_values
from rackwright_common.auth.rules import ADMIN, ADMIT, HOST, Open, Rule
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.listener import Address
from rackwright_common.http.models import Input, Instant, Label, LenientInput, Output, ShortText, as_uuid
from rackwright_common.http.routes import Routes
from rackwright_common.http.streams import Download
from rackwright_common.remote import is_loopback
from rackwright_common.tls import pins
from rackwright_common.tls.identity import Identity
from scheduler import aggregates, hosts

RETIRE = Rule("identity:hosts:retire", ADMIN, "Remove a host that has no servers.")
AGENT = Rule("identity:agent", HOST, "See a host's own record and the catalog.")
routes = Routes()


def _host_name(name: str) -> str:
    if as_uuid(name):
        raise ValueError("a host's name must not be a UUID")
    return name


class NewJoinToken(Input):
    uses: int = Field(default=1, ge=1, le=100_000)
    expires_in: int = Field(default=3600, ge=1, le=90 * 86400)
    enable: bool = False
    rejoin: Label | None = None
    aggregates: list[Label] = Field(default=[], max_length=32)  # Names of those to put each host in.


class JoinToken(Output):
    token: str
    uses: int
    enable: bool
    expires_at: Instant
    url: str
    command: str | None  # It installs the agent and joins. None until there is an agent bundle.


class Join(LenientInput):
    token: ShortText
    credential: Annotated[str, Field(pattern=rf"^{secret_values.HOST_CREDENTIAL}[A-Za-z0-9_-]{{43,128}}$")]
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$"), AfterValidator(_host_name)]
    inventory: Identifying


class Membership(Output):
    uuid: str
    name: str
    enabled: bool
    catalog: dict[str, str]


@routes.post("/hosts/tokens", ADMIT, status=201)
def create_join_token(call: Call, body: NewJoinToken) -> JoinToken:
    noauth.refuse_if_on(call.conf, "Join tokens")
    if body.rejoin and body.uses != 1:
        raise Invalid("uses: a token that lets a host rejoin is for that host alone.")
    identity = call.runtime.part(Identity)
    authority = identity.authority_for_hosts()
    identity.authority_file()
    with call.db.write() as conn:
        host = hosts.get(conn, body.rejoin) if body.rejoin else None
        expires_at = clock.after(conn, body.expires_in)
        token = host_access.issue_join_token(
            conn,
            uses=body.uses,
            enable=body.enable,
            expires_at=expires_at,
            rejoin_host_uuid=host.uuid if host else None,
            aggregates=[each.uuid for each in aggregates.named(conn, body.aggregates)],
        )
        whom = f"{host.name} to rejoin" if host else f"up to {body.uses} new"
        subject = events.Subject("join_token", secret_values.digest(token)[:12], None)
        events.record(conn, subject, "created", f"Created for {whom}, valid for {body.expires_in} s.")
        has_bundle = agent_bundles.any_exist(conn)
    server, prefix = portal_address.split(catalog.endpoints(call)[catalog.IDENTITY])
    token, url = pins.pinned(token, authority), _url_for_hosts(call, server)
    command = agent_bundles.command(url, prefix, token, authority) if has_bundle else None
    terms = body.model_dump(include={"uses", "enable"})
    return JoinToken(token=token, expires_at=expires_at, url=url, command=command, **terms)


def _url_for_hosts(call: Call, reached_at: str) -> str:
    """An admin on the server itself reaches it at an address that other machines cannot use."""
    url = urlsplit(reached_at)
    host, port = call.runtime.listening_on or ("", 0)
    if host in ("0.0.0.0", "::") and is_loopback(url.hostname or "") and not call.conf.endpoints.portal:
        return f"https://{Address(next(iter(call.conf.ssl.names), socket.getfqdn()), port)}"
    return url.geturl()


@routes.get("/ca.pem", Open("A joining host checks it against its token before it trusts the server."))
def download_authority(call: Call) -> Download:
    if (pem := call.runtime.part(Identity).authority_for_hosts()) is None:
        raise NotFound("This site's certificate is from a public CA.")
    return Download(pem.encode(), "application/x-pem-file")


@routes.post("/hosts/join", Open("The body carries a join token.", takes_secrets=True))
def join(call: Call, body: Join) -> Membership:
    noauth.refuse_if_on(call.conf, "Join tokens")
    with call.db.write() as conn:
        host = joining.join(
            conn,
            call.conf,
            pins.secret_of(body.token),
            body.credential,
            body.name,
            body.inventory.signals(),
            call.address,
        )
    return _membership(call, host)


@routes.get("/hosts/self", AGENT)
def show_own_membership(call: Call) -> Membership:
    with call.db.read() as conn:
        return _membership(call, hosts.get(conn, call.host_uuid))


@routes.delete("/hosts/<ident>/credential", ADMIT, status=204)
def revoke_credential(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        joining.revoke(conn, ident)


@routes.delete("/hosts/<ident>", RETIRE, status=204)
def retire_host(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        retiring.retire(conn, call.conf, ident)


def _membership(call: Call, host: Row) -> Membership:
    return Membership(uuid=host.uuid, name=host.name, enabled=host.enabled, catalog=catalog.endpoints(call))
