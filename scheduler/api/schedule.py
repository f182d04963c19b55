"""POST /schedule: decide and claim in one call, for launchers outside Rackwright."""

import uuid
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from rackwright_common import events
from rackwright_common.auth.rules import SITE_WRITER, Rule
from rackwright_common.errors import Conflict
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Label, Output, Positive
from rackwright_common.http.routes import Routes
from scheduler.decider import Decider
from scheduler.decisions import Choice, Decision, Explanation, Request, Traits
from scheduler.ledger import claims, stamps
from scheduler.vocabulary import ResourceClass, Trait

SCHEDULE = Rule("placement:schedule", SITE_WRITER, "Choose hosts and claim resources without a server.")
routes = Routes()


class ScheduleRequest(Input):
    resources: Annotated[dict[ResourceClass, Positive], Field(min_length=1, max_length=32)]
    required_traits: Annotated[frozenset[Trait], Field(max_length=64)] = frozenset()
    forbidden_traits: Annotated[frozenset[Trait], Field(max_length=64)] = frozenset()
    availability_zone: Label | None = None
    count: Annotated[int, Field(ge=1, le=1000)] = 1
    dry_run: bool = False


class Claimed(Output):
    resources: dict[str, int]


class Placement(Output):
    consumer_uuid: str | None  # None in a dry run.
    host: str
    allocations: dict[str, Claimed]
    scores: dict[str, float]


class Schedule(Output):
    placements: list[Placement]
    explanation: Explanation


@routes.post("/schedule", SCHEDULE)
def schedule(call: Call, body: ScheduleRequest) -> Schedule:
    traits = Traits(required=body.required_traits, forbidden=body.forbidden_traits)
    request = Request(resources=body.resources, traits=traits, zone=body.availability_zone, count=body.count)
    with call.db.read() if body.dry_run else call.db.write() as conn:
        if not body.dry_run:
            stamps.lock(conn)  # Deciding under the lock means that the claim cannot be lost.
        [decision] = call.runtime.part(Decider).decide(conn, [request])
        explanation = decision.explanation
        if not decision.placements:
            raise Conflict(
                explanation.summary, code="no_valid_host", details={"explanation": explanation.model_dump()}
            )
        placements = [
            Placement(
                consumer_uuid=None if body.dry_run else _claim(conn, call, decision, choice),
                host=choice.host_name,
                allocations={
                    provider: Claimed(resources=held) for provider, held in choice.allocations.items()
                },
                scores=choice.scores,
            )
            for choice in decision.placements
        ]
    return Schedule(placements=placements, explanation=explanation)


def _claim(conn: sa.Connection, call: Call, decision: Decision, choice: Choice) -> str:
    consumer = claims.Consumer(str(uuid.uuid4()), call.caller.project_id, call.caller.user_id)
    if not claims.claim(conn, consumer, choice):
        raise AssertionError(f"The snapshot of {choice.host_name} disagrees with the locked ledger.")
    events.record(
        conn, events.Subject("consumer", consumer.uuid, None), "placed", decision.explanation.of(choice)
    )
    return consumer.uuid
