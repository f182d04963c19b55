"""Random secrets. Only their digests are stored, so a copy of the database signs nobody in."""

import hashlib
import secrets

USER_TOKEN = "rwu_"
JOIN_TOKEN = "rwj_"
HOST_CREDENTIAL = "rwh_"
# An agent gives up only when it is told this. A server on the wrong database does not know it either.
REVOKED = "This host's credential was revoked."


def new(prefix: str) -> str:
    return prefix + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
