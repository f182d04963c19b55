"""Join tokens, joining, and hosts' credentials."""

from typing import Annotated

from pydantic import AfterValidator, Field

from inspector.report import Identifying
from rackwright.portal import catalog, joining
from rackwright_common import events
from rackwright_common.auth import host_access, noauth, secret_values
from rackwright_common.auth.rules import ADMIN, HOST, Open, Rule
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, LenientInput, Output, ShortText, as_uuid
from rackwright_common.http.routes import Routes
from scheduler import hosts

ADMIT = Rule("identity:hosts:admit", ADMIN, "Make join tokens, and revoke hosts' credentials.")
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


class JoinToken(Output):
    token: str
    uses: int
    enable: bool
    expires_at: Instant
    url: str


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
    with call.db.write() as conn:
        host = hosts.get(conn, body.rejoin) if body.rejoin else None
        expires_at = clock.after(conn, body.expires_in)
        token = host_access.issue_join_token(
            conn,
            uses=body.uses,
            enable=body.enable,
            expires_at=expires_at,
            rejoin_host_uuid=host.uuid if host else None,
        )
        terms = f"{host.name} to rejoin" if host else f"up to {body.uses} new"
        subject = events.Subject("join_token", secret_values.digest(token)[:12], None)
        events.record(conn, subject, "created", f"Created for {terms}, valid for {body.expires_in} s.")
    url = catalog.endpoints(call)[catalog.IDENTITY].removesuffix(call.prefix)
    return JoinToken(token=token, uses=body.uses, enable=body.enable, expires_at=expires_at, url=url)


@routes.post("/hosts/join", Open("The body carries a join token."))
def join(call: Call, body: Join) -> Membership:
    noauth.refuse_if_on(call.conf, "Join tokens")
    with call.db.write() as conn:
        host = joining.join(
            conn, body.token, body.credential, body.name, body.inventory.signals(), call.address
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


def _membership(call: Call, host: Row) -> Membership:
    return Membership(uuid=host.uuid, name=host.name, enabled=host.enabled, catalog=catalog.endpoints(call))
