"""Seeing and releasing what a consumer holds."""

from typing import Annotated

from rackwright_common import events
from rackwright_common.auth.rules import SITE_READER, SITE_WRITER, Rule
from rackwright_common.errors import Conflict, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since
from scheduler.ledger import claims, stamps

READ = Rule("placement:allocations:list", SITE_READER, "See what a consumer holds.")
DELETE = Rule("placement:allocations:delete", SITE_WRITER, "Release what a consumer holds.")
routes = Routes()


class HeldOnProvider(Output):
    generation: int
    resources: dict[str, int]


class ConsumerAllocations(Output):
    allocations: dict[str, HeldOnProvider]
    project_id: Annotated[str | None, Since(1, 12)]
    user_id: Annotated[str | None, Since(1, 12)]


@routes.get("/allocations/<consumer_uuid>", READ)
def show_allocations(call: Call, consumer_uuid: str) -> ConsumerAllocations:
    with call.db.read() as conn:
        consumer, rows = claims.find_consumer(conn, consumer_uuid), claims.held_by(conn, consumer_uuid)
    held = {row.provider_uuid: HeldOnProvider(generation=row.generation, resources={}) for row in rows}
    for row in rows:
        held[row.provider_uuid].resources[row.resource_class] = row.used
    project_id, user_id = (consumer.project_id, consumer.user_id) if consumer else (None, None)
    return ConsumerAllocations(allocations=held, project_id=project_id, user_id=user_id)


@routes.delete("/allocations/<consumer_uuid>", DELETE, status=204)
def release_allocations(call: Call, consumer_uuid: str) -> None:
    with call.db.write() as conn:
        stamps.lock(conn)
        consumer = claims.find_consumer(conn, consumer_uuid)
        if consumer is None:
            raise NotFound(f"No allocations for consumer '{consumer_uuid}'.")
        if consumer.is_server:
            raise Conflict(
                f"The consumer {consumer_uuid} is a server. Delete the server to release what it holds."
            )
        claims.release(conn, consumer_uuid)
        events.record(conn, events.Subject("consumer", consumer_uuid, None), "released", "Released.")
