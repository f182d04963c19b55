"""The queue of requests that wait for room."""

from compute_api import queueing
from compute_api.api.server_rules import READ, READ_ALL
from compute_api.queueing import Earmarks, Party
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Output
from rackwright_common.http.routes import Routes

routes = Routes(native=True, also=(READ_ALL,))


class Waiting(Output):
    place: int  # Among all projects' requests.
    server_uuid: str
    name: str
    project_id: str
    flavor: str
    count: int
    priority: int
    since: Instant
    until: Instant
    reason: str
    hosts_kept: int


class Queue(Output):
    queue: list[Waiting]


@routes.get("/v2.1/queue", READ)
def show_queue(call: Call) -> Queue:
    project_id = call.project_unless(READ_ALL)
    with call.db.snapshot() as conn:
        kept, parties = Earmarks(conn), enumerate(queueing.queued(conn), 1)
    own = ((place, party) for place, party in parties if project_id in (None, party.first.project_id))
    return Queue(queue=[view(place, party, kept) for place, party in own])


def view(place: int, party: Party, kept: Earmarks) -> Waiting:
    first = party.first
    return Waiting(
        **{name: getattr(first, name) for name in ("name", "project_id", "priority")},
        place=place,
        server_uuid=first.uuid,
        flavor=first.flavor["name"],
        count=party.least,
        since=first.created_at,
        until=first.waits_until,
        reason=first.reasoning["summary"],
        hosts_kept=len(kept.of(first.uuid)),
    )
