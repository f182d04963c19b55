"""Signing in, and checking and revoking tokens."""

from datetime import datetime

import sqlalchemy as sa

from rackwright.portal import catalog
from rackwright.portal.api import token_models as wire
from rackwright_common.auth import keystone, tokens, users
from rackwright_common.auth.caller import SYSTEM
from rackwright_common.auth.rules import ANY_USER, SITE_WRITER, Open, Rule
from rackwright_common.auth.sign_in import PasswordCheck
from rackwright_common.db import clock
from rackwright_common.errors import Invalid, NotFound, Unauthorized
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Reply, Routes

OWN = Rule("identity:token:own", ANY_USER, "See the catalog, and check and revoke one's own tokens.")
OTHERS = Rule("identity:token:others", SITE_WRITER, "Check and revoke other users' tokens.")
routes = Routes()


@routes.post("/v3/auth/tokens", Open("This is where users sign in.", takes_secrets=True), status=201)
def sign_in(call: Call, query: wire.TokenQuery, body: wire.SignIn) -> Reply[wire.OneToken]:
    keystone.refuse_if_on(call.conf)
    identity = body.auth.identity
    user_id, expires_at = _authenticate(call, identity)
    with call.db.write() as conn:
        scope = _scope(conn, user_id, body.auth.scope or wire.Scope())
        expires_at = expires_at or clock.after(conn, call.conf.token.expiration)
        secret = tokens.issue(conn, user_id, scope, identity.methods[0], expires_at)
        if (token := tokens.find(conn, secret)) is None:
            raise Unauthorized("The user was disabled, or the token expired, during the sign-in.")
        return _reply(conn, call, query, secret, token)


@routes.get("/v3/auth/tokens", OWN, also=(OTHERS,))
def check_token(call: Call, query: wire.TokenQuery) -> Reply[wire.OneToken]:
    with call.db.read() as conn:
        return _reply(conn, call, query, *_subject_token(conn, call))


@routes.delete("/v3/auth/tokens", OWN, status=204, also=(OTHERS,))
def revoke_token(call: Call) -> None:
    with call.db.write() as conn:
        tokens.revoke(conn, _subject_token(conn, call)[0])


@routes.get("/v3/auth/catalog", OWN)
def show_catalog(call: Call) -> wire.Catalog:
    entries = [
        wire.CatalogEntry(
            id=kind,
            name=kind,
            type=kind,
            endpoints=[
                wire.Endpoint(id=f"{kind}-{face}", interface=face, url=url)
                for face in ("public", "internal", "admin")
            ],
        )
        for kind, url in catalog.endpoints(call).items()
    ]
    return wire.Catalog(catalog=entries)


def _authenticate(call: Call, identity: wire.Identity) -> tuple[str, datetime | None]:
    """The user's id and, for a token that is exchanged, its expiry, which the new one must not outlive."""
    if identity.methods == ["password"] and identity.password:
        given = identity.password.user
        if not (given.id or given.name):
            raise Invalid("auth.identity.password.user: give a name or an id.")
        check = call.runtime.part(PasswordCheck)
        return check.user_for(given.password, call.address, name=given.name, user_id=given.id).id, None
    if identity.methods == ["token"] and identity.token:
        with call.db.read() as conn:
            token = tokens.find(conn, identity.token.id)
        if token is None or token.caller.user_id is None:
            raise Unauthorized("The token is unknown, expired or revoked.")
        return token.caller.user_id, token.expires_at
    raise Invalid(f"auth.identity.{identity.methods[0]}: this field is required.")


def _scope(conn: sa.Connection, user_id: str, asked: wire.Scope) -> str:
    granted = users.scopes(conn, user_id)
    if asked.project and asked.system:
        raise Invalid("auth.scope: give a project or the system, not both.")
    if asked.project:
        project = users.find_project(conn, name=asked.project.name, project_id=asked.project.id)
        if project is None or project.id not in granted:
            raise Unauthorized(
                f"The user has no role in the project {asked.project.id or asked.project.name}."
            )
        return str(project.id)
    if asked.system:
        if SYSTEM not in granted:
            raise Unauthorized("The user has no role on the system.")
        return SYSTEM
    if not granted:
        raise Unauthorized("The user has no role anywhere. An admin grants one with 'rackwright user grant'.")
    if len(choices := granted - {SYSTEM} or granted) > 1:
        raise Invalid("auth.scope: the user is in several projects, so name one.")
    return choices.pop()


def _subject_token(conn: sa.Connection, call: Call) -> tuple[str, tokens.Token]:
    if not (secret := call.headers.get("x-subject-token")):
        raise Invalid("X-Subject-Token: this header is required.")
    if (token := tokens.find(conn, secret)) is None:
        raise NotFound("The subject token is unknown, expired or revoked.")
    if token.caller.user_id != call.caller.user_id:
        call.require(OTHERS)
    return secret, token


def _reply(
    conn: sa.Connection, call: Call, query: wire.TokenQuery, secret: str, token: tokens.Token
) -> Reply[wire.OneToken]:
    caller = token.caller
    project = users.find_project(conn, project_id=caller.project_id) if caller.project_id else None
    view = wire.Token(
        catalog=show_catalog(call).catalog,
        methods=[token.method],
        user=wire.InDomain(id=caller.user_id or "", name=caller.name or ""),
        project=wire.InDomain(id=project.id, name=project.name) if project else None,
        system={"all": True} if caller.system else None,
        roles=[wire.Named(id=role, name=role) for role in sorted(caller.roles)],
        issued_at=token.issued_at,
        expires_at=token.expires_at,
    )
    hidden = {} if query.nocatalog is None else {"token": {"catalog": True}}
    return Reply(wire.OneToken(token=view), {"X-Subject-Token": secret}, exclude=hidden)
