"""Asking for decisions from another service, and answering."""

from collections.abc import Sequence
from typing import Any

from rackwright_common import ticker
from rackwright_common.runtime import Runtime
from scheduler.deciding.decider import Decider
from scheduler.decisions import Decision, Request
from scheduler.snapshot.mirror import Mirror

_TOPIC = "scheduler"
TIMEOUT = 20.0
_CATCH_UP_SECONDS = 30


def decide(runtime: Runtime, requests: Sequence[Request]) -> list[Decision]:
    """Claims nothing. Raises Unavailable if no scheduler answers."""
    wire = [request.model_dump(mode="json", exclude_defaults=True) for request in requests]
    answers = runtime.bus.call(_TOPIC, "decide", timeout=TIMEOUT, requests=wire)
    return [Decision.model_validate(answer) for answer in answers]


def serve(runtime: Runtime) -> None:
    decider = runtime.part(Decider)
    # So that no decision has to wait for a large backlog to be read.
    ticker.repeat(runtime, "snapshot", _CATCH_UP_SECONDS, runtime.part(Mirror).catch_up, at_once=True)

    def answer(requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
        decisions = decider.propose([Request.model_validate(request) for request in requests])
        return [decision.model_dump(mode="json") for decision in decisions]

    runtime.bus.serve(_TOPIC, {"decide": answer})
