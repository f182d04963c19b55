"""Reading the event log."""

import dataclasses
from typing import Any

from pydantic import Field

from rackwright_common import events
from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Output, Paged, ShortText
from rackwright_common.http.routes import Routes

READ = Rule("identity:events:list", SITE_READER, "See the event log of the whole site.")
routes = Routes()


class EventQuery(Paged):
    marker: str | None = Field(default=None, pattern=r"^[0-9]{1,18}$")
    kind: ShortText | None = None
    subject: ShortText | None = None  # An id or a name.


class Event(Output):
    id: int
    kind: str
    subject_id: str
    subject_name: str | None
    action: str
    level: str
    message: str
    details: dict[str, Any]
    actor: str | None
    request_id: str | None
    count: int
    first_at: Instant
    last_at: Instant


class EventList(Output):
    events: list[Event]
    next: str | None


@routes.get("/events", READ)
def list_events(call: Call, query: EventQuery) -> EventList:
    window = dataclasses.replace(call.window(query), marker=int(query.marker) if query.marker else None)
    with call.db.read() as conn:
        page = events.newest_first(conn, window, kind=query.kind, subject=query.subject)
    return EventList(
        events=[Event.model_validate(row._asdict() | {"details": row.details or {}}) for row in page.rows],
        next=call.next_url(page),
    )
