"""Asking for decisions from another service, and answering."""

from collections.abc import Sequence
from typing import Any

from rackwright_common.runtime import Runtime
from scheduler.decider import Decider
from scheduler.decisions import Decision, Request

_TOPIC = "scheduler"
TIMEOUT = 20.0


def decide(runtime: Runtime, requests: Sequence[Request]) -> list[Decision]:
    """Claims nothing. Raises Unavailable if no scheduler answers."""
    wire = [request.model_dump(mode="json") for request in requests]
    answers = runtime.bus.call(_TOPIC, "decide", timeout=TIMEOUT, requests=wire)
    return [Decision.model_validate(answer) for answer in answers]


def serve(runtime: Runtime) -> None:
    decider = runtime.part(Decider)

    def answer(requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
        with runtime.db.read() as conn:
            decisions = decider.decide(conn, [Request.model_validate(request) for request in requests])
        return [decision.model_dump(mode="json") for decision in decisions]

    runtime.bus.serve(_TOPIC, {"decide": answer})
