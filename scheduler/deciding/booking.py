"""Deciding and claiming in one transaction. Requests that wait for it share the next one, and its commit."""

import time
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.db.fair_lock import FairLock
from rackwright_common.errors import Conflict, RackwrightError
from rackwright_common.logs import Cause, caused_by, current_cause
from rackwright_common.runtime import Runtime
from scheduler.deciding import receipts
from scheduler.deciding.decider import Decider, Sitting
from scheduler.decisions import Decision, Gang
from scheduler.ledger import consumers
from scheduler.ledger.consumers import Consumer
from scheduler.ledger.entries import Entries, Overcommitted
from scheduler.snapshot.catalog import Catalog

_SECONDS_AT_ONCE = 0.1  # A transaction takes no further request after this long.
Answer = dict[str, Any]


@dataclass(eq=False)
class Order:
    gang: Callable[[sa.Connection, Catalog], Gang]  # Names in it are looked up under the lock.
    owner: Consumer  # The pattern for its consumers.
    key: receipts.Key | None = None
    cause: Cause = field(default_factory=current_cause)
    outcome: Answer | BaseException | None = None


class Booking:
    def __init__(self, runtime: Runtime) -> None:
        self._decider = runtime.part(Decider)
        self._key_seconds = runtime.conf.scheduler.idempotency_key_time
        self._waiting: deque[Order] = deque()
        self._turn = FairLock()

    def dry_run(self, order: Order) -> Answer:
        with self._decider.dry_run() as sitting:
            gang = order.gang(sitting.conn, sitting.catalog)
            return _answer(gang, _granted(sitting.decide(gang)), [None] * gang.size)

    def book(self, order: Order) -> Answer:
        """It has been committed when this returns."""
        self._waiting.append(order)
        with self._turn:
            while order.outcome is None:
                self._serve_waiting()
        if isinstance(order.outcome, BaseException):
            raise order.outcome
        return order.outcome

    def _serve_waiting(self, *, may_retry: bool = True) -> None:
        taken: list[Order] = []
        try:
            with self._decider.claiming() as sitting:
                batch, until = _Batch(sitting), time.monotonic() + _SECONDS_AT_ONCE
                while self._waiting and not (taken and time.monotonic() > until):
                    taken.append(self._waiting.popleft())
                    batch.add(taken[-1])
                batch.write(self._key_seconds)
        except Exception as error:
            if isinstance(error, Overcommitted) and may_retry:  # The snapshot is being read afresh.
                self._waiting.extendleft(reversed(taken))
                self._serve_waiting(may_retry=False)
                return
            # If the lock could not be had, all that wait would otherwise sit out the same timeout in turn.
            for order in taken or [self._waiting.popleft() for _ in range(len(self._waiting))]:
                order.outcome = error
        else:
            for order, outcome in batch.outcomes.items():
                order.outcome = outcome


class _Batch:
    def __init__(self, sitting: Sitting) -> None:
        self._conn, self._sitting = sitting.conn, sitting
        self._entries = Entries()
        self._events: list[tuple[events.Subject, str, Cause]] = []
        self._receipts = receipts.Receipts(sitting.conn)
        self.outcomes: dict[Order, Answer | RackwrightError] = {}

    def add(self, order: Order) -> None:
        try:
            with caused_by(order.cause.request_id, order.cause.actor):
                earlier = self._receipts.find(order.key) if order.key else None
                self.outcomes[order] = earlier or self._claim(order)
        except RackwrightError as refusal:
            self.outcomes[order] = refusal

    def write(self, key_seconds: float) -> None:
        if self._events:
            self._entries.write(self._conn)
            events.record_each(self._conn, "placed", self._events)
            self._receipts.write(key_seconds)

    def _claim(self, order: Order) -> Answer:
        gang = order.gang(self._conn, self._sitting.catalog)
        decision = _granted(self._sitting.decide(gang))
        uuids = [str(uuid.uuid4()) for _ in decision.placements]
        requests = (request for request in gang.requests for _ in range(request.count))
        for new, request, choice in zip(uuids, requests, decision.placements, strict=True):
            consumer = order.owner._replace(
                uuid=new, host_uuid=choice.host_uuid, group_uuid=request.group_uuid
            )
            self._entries.add(consumer, choice.allocations, choice.revisions)
            self._events.append((consumers.subject(new), decision.explanation.of(choice), order.cause))
        answer = _answer(gang, decision, [*uuids])
        if order.key:
            self._receipts.add(order.key, answer)
        return answer


def _granted(decision: Decision) -> Decision:
    if not decision.placements:
        details = {"explanation": decision.explanation.model_dump()}
        raise Conflict(decision.explanation.summary, code="no_valid_host", details=details)
    return decision


def _answer(gang: Gang, decision: Decision, uuids: list[str | None]) -> Answer:
    names = (request.name for request in gang.requests for _ in range(request.count))
    placements = [
        {
            "consumer_uuid": consumer_uuid,
            "member": name,
            "host": choice.host_name,
            "availability_zone": choice.zone,
            "allocations": {provider: {"resources": held} for provider, held in choice.allocations.items()},
            "devices": [pick.model_dump(exclude={"group"}) for pick in choice.devices],
            "scores": choice.scores,
        }
        for consumer_uuid, name, choice in zip(uuids, names, decision.placements, strict=True)
    ]
    return {"placements": placements, "explanation": decision.explanation.model_dump()}
