"""What has been asked of a server: Nova's instance actions."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from compute_api import actions, servers
from compute_api.api.server_models import Changes
from compute_api.api.server_rules import READ, READ_ALL
from rackwright_common.db.columns import Row
from rackwright_common.db.pages import Page
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Link, Output
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since

routes = Routes()


class Step(Output):
    event: str
    start_time: Instant
    finish_time: Instant | None
    result: str | None
    details: Annotated[str | None, Since(2, 84)]


class Action(Output):
    action: str
    instance_uuid: str
    request_id: str | None
    project_id: str | None
    user_id: str | None
    start_time: Instant
    updated_at: Annotated[Instant, Since(2, 58)]
    message: str | None


class DetailedAction(Action):
    events: list[Step]


class ActionList(Output):
    actions: list[Action] = Field(serialization_alias="instanceActions")
    links: list[Link] = Field(exclude_if=lambda links: not links)


class OneAction(Output):
    action: DetailedAction = Field(serialization_alias="instanceAction")


@routes.get("/v2.1/servers/<server_id>/os-instance-actions", READ, also=(READ_ALL,))
def list_actions(call: Call, server_id: str, query: Changes) -> ActionList:
    with call.db.read() as conn:
        server = _server(conn, call, server_id)
        rows, window = actions.of(conn, server.uuid, *query.period), call.window(query)
    ids = [row.request_id for row in rows]
    if query.marker and query.marker not in ids:
        raise Invalid(f"marker: {query.marker[:80]} names nothing in this list.")
    rest = rows[ids.index(query.marker) + 1 if query.marker else 0 :]
    page = Page(rest[: window.limit], rest[window.limit - 1].request_id if len(rest) > window.limit else None)
    return ActionList(actions=[_action(call, server, row) for row in page.rows], links=call.next_links(page))


@routes.get("/v2.1/servers/<server_id>/os-instance-actions/<request_id>", READ, also=(READ_ALL,))
def show_action(call: Call, server_id: str, request_id: str) -> OneAction:
    with call.db.read() as conn:
        server = _server(conn, call, server_id)
        row = next((row for row in actions.of(conn, server.uuid) if row.request_id == request_id), None)
    if row is None:
        raise NotFound(f"The server {server.name} has no action {request_id[:80]}.")
    shown = _action(call, server, row)
    result = "Error" if row.error else "Success" if row.ended_at else None
    step = Step(
        event=row.action,
        start_time=row.started_at,
        finish_time=row.ended_at,
        result=result,
        details=shown.message,
    )
    return OneAction(action=DetailedAction(**dict(shown), events=[step]))


def _server(conn: sa.Connection, call: Call, server_id: str) -> Row:
    return servers.get(conn, server_id, call.project_unless(READ_ALL), deleted_too=True)


def _action(call: Call, server: Row, row: Row) -> Action:
    """Why an admin's move failed may name hosts."""
    may_know = row.project_id == server.project_id or call.allows(READ_ALL)
    return Action(
        **{name: getattr(row, name) for name in ("action", "request_id", "project_id", "user_id")},
        instance_uuid=row.server_uuid,
        start_time=row.started_at,
        updated_at=row.ended_at or row.started_at,
        message=row.error and (row.error if may_know else "Error"),
    )
