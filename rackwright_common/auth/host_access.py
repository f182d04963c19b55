"""Join tokens, and the credential that each joined host holds."""

from datetime import datetime

import sqlalchemy as sa

from rackwright_common.auth import secret_values
from rackwright_common.auth.caller import Caller
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import upsert
from rackwright_common.errors import Unauthorized
from rackwright_common.tables import host_credentials, join_tokens, revoked_credentials

_HOLDER = sa.select(host_credentials).where(host_credentials.c.digest == sa.bindparam("digest"))


def issue_join_token(
    conn: sa.Connection,
    *,
    uses: int,
    enable: bool,
    expires_at: datetime,
    aggregates: list[str],
    rejoin_host_uuid: str | None = None,
    node_uuid: str | None = None,
) -> str:
    secret = secret_values.new(secret_values.JOIN_TOKEN)
    terms = {
        "uses_left": uses,
        "enable": enable,
        "expires_at": expires_at,
        "rejoin_host_uuid": rejoin_host_uuid,
        "node_uuid": node_uuid,
        "aggregates": aggregates,
    }
    conn.execute(join_tokens.insert(), {"digest": secret_values.digest(secret)} | terms)
    return secret


def spend_join_token(conn: sa.Connection, secret: str) -> Row:
    """Take one use of the token and return its terms. A join that fails rolls the use back."""
    this = join_tokens.c.digest == secret_values.digest(secret)
    token = conn.execute(sa.select(join_tokens).where(this).with_for_update()).first()
    if token is None:
        problem = "is not known here"
    elif token.expires_at <= clock.now(conn):
        problem = f"expired at {token.expires_at:%Y-%m-%d %H:%M:%S} UTC"
    elif token.uses_left < 1:
        problem = "has been used by as many hosts as it allows"
    else:
        conn.execute(join_tokens.update().where(this).values(uses_left=join_tokens.c.uses_left - 1))
        return token
    raise Unauthorized(
        f"The join token {problem}. Make another with 'rackwright host token'.", code="join_token"
    )


def revoke_join_tokens(conn: sa.Connection) -> None:
    conn.execute(join_tokens.delete())


def revoke_tokens_of_node(conn: sa.Connection, node_uuid: str) -> None:
    """By their keys, since MariaDB would lock every row that it looks at."""
    unused = sa.select(join_tokens.c.digest).filter_by(node_uuid=node_uuid).where(join_tokens.c.uses_left > 0)
    for digest in conn.scalars(unused).all():
        conn.execute(join_tokens.delete().filter_by(digest=digest))


def set_credential(conn: sa.Connection, host_uuid: str, host_name: str, secret: str) -> None:
    revoke_credential(conn, host_uuid)
    credential = {"host_uuid": host_uuid, "host_name": host_name, "digest": secret_values.digest(secret)}
    conn.execute(host_credentials.insert(), credential)


def revoke_credential(conn: sa.Connection, host_uuid: str) -> None:
    if digest := conn.scalar(sa.select(host_credentials.c.digest).filter_by(host_uuid=host_uuid)):
        conn.execute(host_credentials.delete().filter_by(host_uuid=host_uuid))
        upsert(conn, revoked_credentials, {"digest": digest}, {"digest": digest})


def was_revoked(conn: sa.Connection, secret: str) -> bool:
    return bool(conn.scalar(sa.select(revoked_credentials).filter_by(digest=secret_values.digest(secret))))


def holder(conn: sa.Connection, secret: str) -> Caller | None:
    row = conn.execute(_HOLDER, {"digest": secret_values.digest(secret)}).first()
    return Caller(name=row.host_name, host_uuid=row.host_uuid) if row else None


def has_credential(conn: sa.Connection, host_uuid: str) -> bool:
    return conn.execute(sa.select(host_credentials).filter_by(host_uuid=host_uuid)).first() is not None


def admitted(conn: sa.Connection) -> set[str]:
    """The uuids of the hosts that have a credential."""
    return set(conn.scalars(sa.select(host_credentials.c.host_uuid)))
