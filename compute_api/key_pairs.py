"""Users' SSH public keys. No private key is ever made or kept here."""

import base64
import hashlib

import sqlalchemy as sa
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from compute_api.tables import key_pairs
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict
from rackwright_common.errors import Forbidden, Invalid, NotFound, did_you_mean

MOST = 100  # For one user.


def of(conn: sa.Connection, user_id: str) -> list[Row]:
    return list(conn.execute(sa.select(key_pairs).filter_by(user_id=user_id).order_by(key_pairs.c.id)))


def get(conn: sa.Connection, user_id: str, name: str) -> Row:
    own = {key.name: key for key in of(conn, user_id)}
    if name not in own:
        raise NotFound(f"This user has no key pair {name[:255]}.{did_you_mean(name, own)}")
    return own[name]


def create(conn: sa.Connection, user_id: str, name: str, text: str) -> Row:
    line = _checked(text)
    if len(of(conn, user_id)) >= MOST:
        raise Forbidden(f"A user may have at most {MOST} key pairs.")
    fingerprint = hashlib.md5(base64.b64decode(line.split()[1]), usedforsecurity=False).digest().hex(":")
    row = {"user_id": user_id, "name": name, "public_key": line, "fingerprint": fingerprint}
    with or_conflict(f"This user already has a key pair named {name}."):
        conn.execute(key_pairs.insert(), row | {"created_at": clock.now(conn)})
    return get(conn, user_id, name)


def delete(conn: sa.Connection, user_id: str, name: str) -> None:
    """Guests that were made with it keep it."""
    conn.execute(key_pairs.delete().filter_by(id=get(conn, user_id, name).id))


def _checked(text: str) -> str:
    """One line of authorized_keys, with no options."""
    if "PRIVATE KEY" in text or text.startswith("PuTTY-User-Key-File"):
        raise Invalid("keypair.public_key: this is a private key. Give the file that ends in .pub.")
    lines = [
        line for line in map(str.split, text.lstrip("\ufeff").splitlines()) if line and line[0][0] != "#"
    ]
    try:
        [[kind, body, *comment]] = lines
        base64.b64decode(body, validate=True)  # cryptography skips stray characters. sshd does not.
        load_ssh_public_key(f"{kind} {body}".encode())
    except (ValueError, UnsupportedAlgorithm):
        raise Invalid(
            "keypair.public_key: this must be one OpenSSH public key on one line, like 'ssh-ed25519 AAAA...'."
        ) from None
    return " ".join([kind, body, *comment])
