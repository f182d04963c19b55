"""Answers that are kept under an idempotency key, so that a repeated request claims nothing."""

import hashlib
import json
from typing import Any, NamedTuple

import sqlalchemy as sa

from rackwright_common.db import clock
from rackwright_common.db.writes import put
from rackwright_common.errors import Conflict
from rackwright_common.reconciler.handlers import Again, Outcome, Reconciler, Run
from scheduler.ledger import consumers
from scheduler.tables import receipts

_LIVE = sa.select(receipts).where(
    receipts.c.key_digest == sa.bindparam("digest"), receipts.c.expires_at > sa.bindparam("now")
)


class Key(NamedTuple):
    digest: str
    request_digest: str

    @classmethod
    def of(cls, project_id: str | None, text: str, request: object) -> "Key":
        return cls(_digest([project_id, text]), _digest(request))


class Receipts:
    """For one transaction, under the ledger's lock."""

    def __init__(self, conn: sa.Connection) -> None:
        self._conn = conn
        self._new: dict[str, tuple[str, dict[str, Any]]] = {}

    def find(self, key: Key) -> dict[str, Any] | None:
        if key.digest in self._new:
            return _same_request(key, *self._new[key.digest])
        if not (
            row := self._conn.execute(_LIVE, {"digest": key.digest, "now": clock.now(self._conn)}).first()
        ):
            return None
        reply = _same_request(key, row.request_digest, row.reply)
        uuids = {placement["consumer_uuid"] for placement in reply["placements"]}
        if gone := uuids - consumers.hosts_of(self._conn, uuids).keys():
            raise Conflict(
                f"idempotency_key: this request was granted, and its consumer {min(gone)} has since been "
                "released. Use a new key to claim again.",
                code="idempotency.released",
            )
        return reply

    def add(self, key: Key, reply: dict[str, Any]) -> None:
        self._new[key.digest] = key.request_digest, reply

    def write(self, seconds: float) -> None:
        for digest, (request_digest, reply) in self._new.items():
            row = {"key_digest": digest, "request_digest": request_digest, "reply": reply}
            put(self._conn, receipts, row | {"expires_at": clock.after(self._conn, seconds)})


def _same_request(key: Key, request_digest: str, reply: dict[str, Any]) -> dict[str, Any]:
    if request_digest != key.request_digest:
        raise Conflict(
            "idempotency_key: this key was used for a different request.", code="idempotency.mismatch"
        )
    return reply


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=sorted).encode()).hexdigest()


def _delete_expired(run: Run) -> Outcome:
    with run.write() as conn:
        conn.execute(receipts.delete().where(receipts.c.expires_at < clock.now(conn)))
    return Again(600)


RECONCILER = Reconciler("scheduler.receipts", _delete_expired, at_start=True)
