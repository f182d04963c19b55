"""Users' tokens. Roles are looked up on each use, so a change to them applies at once."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from rackwright_common.auth import secret_values
from rackwright_common.auth.caller import SYSTEM, Caller, with_implied
from rackwright_common.db import clock
from rackwright_common.tables import role_grants, tokens, users

_LOOKUP = (
    sa.select(tokens, users.c.name, role_grants.c.role)
    .join(users, users.c.id == tokens.c.user_id)
    .join(role_grants, sa.and_(role_grants.c.user_id == users.c.id, role_grants.c.scope == tokens.c.scope))
    .where(
        tokens.c.digest == sa.bindparam("digest"), tokens.c.expires_at > sa.bindparam("now"), users.c.enabled
    )
)


@dataclass(frozen=True)
class Token:
    caller: Caller
    method: str
    issued_at: datetime
    expires_at: datetime


def issue(conn: sa.Connection, user_id: str, scope: str, method: str, expires_at: datetime) -> str:
    secret = secret_values.new(secret_values.USER_TOKEN)
    row = {"digest": secret_values.digest(secret), "user_id": user_id, "scope": scope, "method": method}
    conn.execute(tokens.insert(), row | {"issued_at": clock.now(conn), "expires_at": expires_at})
    return secret


def find(conn: sa.Connection, secret: str) -> Token | None:
    """None if it is unknown or expired, or its user has no role left in its scope."""
    rows = conn.execute(_LOOKUP, {"digest": secret_values.digest(secret), "now": clock.now(conn)}).all()
    if not rows:
        return None
    token = rows[0]
    caller = Caller(
        name=token.name,
        user_id=token.user_id,
        project_id=None if token.scope == SYSTEM else token.scope,
        system=token.scope == SYSTEM,
        roles=with_implied({row.role for row in rows}),
    )
    return Token(caller, token.method, token.issued_at, token.expires_at)


def revoke(conn: sa.Connection, secret: str) -> None:
    conn.execute(tokens.delete().where(tokens.c.digest == secret_values.digest(secret)))


def revoke_all(conn: sa.Connection) -> None:
    conn.execute(tokens.delete())
