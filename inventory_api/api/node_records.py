"""What is recorded about a node: its inventory and its history, which is its part of the event log."""

import dataclasses
from typing import Any

from inventory_api import nodes, reports
from inventory_api.api.nodes import READ
from inventory_api.api.wire import Listing
from rackwright_common import events
from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Link, Output, Paged, as_uuid
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.versions import Since

routes = Routes(too_old=NotFound)
_NUMBER_AT = 24  # An entry's uuid is its node's, with the event's number as the last group.


class HistoryQuery(Paged):
    detail: bool = False  # Entries are always whole.


class Entry(Output):
    uuid: str
    created_at: Instant
    severity: str
    event: str
    event_type: str
    user: str | None
    conductor: None = None
    links: list[Link]


class History(Listing):
    history: list[Entry]


class NodeInventory(Output):
    inventory: dict[str, Any]
    plugin_data: dict[str, Any]


@routes.get("/v1/nodes/<ident>/inventory", READ, since=Since(1, 81))
def show_inventory(call: Call, ident: str) -> Plain[NodeInventory]:
    with call.db.read() as conn:
        return Plain(reports.inventory(conn, nodes.get(conn, ident)))


@routes.get("/v1/nodes/<ident>/history", READ, since=Since(1, 78))
def list_history(call: Call, ident: str, query: HistoryQuery) -> History:
    window = dataclasses.replace(call.window(query), marker=_number(query.marker) if query.marker else None)
    with call.db.read() as conn:
        node = nodes.get(conn, ident)
        page = events.history(conn, nodes.subject(node), window)
    entries = [_entry(call, event) for event in page.rows]
    more = pages.Page([], entries[-1].uuid if page.next_marker else None)
    return History(history=entries, next=call.next_url(more))


@routes.get("/v1/nodes/<ident>/history/<entry>", READ, since=Since(1, 78))
def show_history_entry(call: Call, ident: str, entry: str) -> Entry:
    with call.db.read() as conn:
        page = events.history(
            conn, nodes.subject(nodes.get(conn, ident)), pages.Window(1, _number(entry) - 1)
        )
    if not page.rows or page.rows[0].id != _number(entry):
        raise NotFound(f"Node {ident} has no history entry {entry}.")
    return _entry(call, page.rows[0])


def _number(entry: str) -> int:
    if not (uuid := as_uuid(entry)):
        raise Invalid(f"{entry[:80]} is not the UUID of a history entry.")
    return int(uuid[_NUMBER_AT:], 16)


def _entry(call: Call, event: Row) -> Entry:
    uuid = f"{event.subject_id[:_NUMBER_AT]}{event.id:012x}"
    return Entry(
        uuid=uuid,
        created_at=event.first_at,
        severity=event.level.upper(),
        event=event.message,
        event_type=event.action,
        user=event.actor,
        links=call.links(f"/v1/nodes/{event.subject_id}/history/{uuid}"),
    )
