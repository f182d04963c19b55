"""Starting, following and aborting inspections, and reading what they stored."""

from datetime import UTC, datetime
from typing import Any

from inspector import draft, introspections
from inventory_api import nodes, provisioning, reports
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Link, Output, Paged, UuidText
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.streams import Download

READ = Rule("introspection:status", SITE_READER, "See inspections, their data, and how machines differ.")
START = Rule("introspection:start", ADMIN, "Start, abort and reapply inspections.")
LOGS = Rule("introspection:logs", ADMIN, "Download a ramdisk's logs.")
routes = Routes()


class StatusQuery(Paged):
    marker: UuidText | None = None
    state: str = ""  # Several may be given, with commas.


class StartQuery(Input):
    manage_boot: bool = True


class Status(Output):
    uuid: str
    finished: bool
    state: str
    started_at: str | None
    finished_at: str | None
    error: str | None
    links: list[Link]


class StatusList(Output):
    introspection: list[Status]


class Data(Output):
    """The rest of the report, and what the hooks added, stand beside it."""

    inventory: dict[str, Any]


@routes.get("/v1/introspection", READ)
def list_inspections(call: Call, query: StatusQuery) -> StatusList:
    states = set(filter(None, query.state.split(",")))
    if unknown := sorted(states.difference(introspections.STATES)):
        raise Invalid(f"state: {unknown[0][:80]} is not one of {', '.join(introspections.STATES)}.")
    with call.db.read() as conn:
        page = introspections.page(conn, call.window(query), states)
    return StatusList(introspection=[_status(call, node) for node in page.rows])


@routes.post("/v1/introspection/<ident>", START, status=202)
def start_inspection(call: Call, ident: str, query: StartQuery) -> None:
    with call.db.write() as conn:
        introspections.start(conn, call.conf, nodes.get_to_change(conn, ident), manage_boot=query.manage_boot)


@routes.get("/v1/introspection/<ident>", READ)
def show_inspection(call: Call, ident: str) -> Status:
    with call.db.read() as conn:
        return _status(call, introspections.get(conn, ident))


@routes.post("/v1/introspection/<ident>/abort", START, status=202)
def abort_inspection(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        provisioning.abort(conn, nodes.get(conn, ident, lock=True))


@routes.get("/v1/introspection/<ident>/data", READ)
def show_data(call: Call, ident: str) -> Plain[Data]:
    _require_storage(call)
    with call.db.read() as conn:
        return Plain(draft.flattened(**reports.inventory(conn, nodes.get(conn, ident))))


@routes.get("/v1/introspection/<ident>/data/unprocessed", READ)
def show_unprocessed_data(call: Call, ident: str) -> Plain[Data]:
    _require_storage(call)
    with call.db.read() as conn:
        return Plain(reports.content(conn, reports.latest(conn, nodes.get(conn, ident))))


@routes.post("/v1/introspection/<ident>/data/unprocessed", START, status=202)
def reapply_hooks_and_rules(call: Call, ident: str, body: bytes) -> None:
    _require_storage(call)
    if body.strip() not in (b"", b"{}", b"null"):
        raise Invalid("body: only the stored report can be reapplied, so this must be empty.")
    with call.db.write() as conn:
        introspections.reapply(conn, nodes.get(conn, ident, lock=True))


@routes.get("/v1/introspection/<ident>/logs", LOGS)
def download_ramdisk_logs(call: Call, ident: str) -> Download:
    with call.db.read() as conn:
        node = nodes.get(conn, ident)
        if not (archive := reports.logs(conn, node.uuid)):
            raise NotFound(f"No ramdisk of node {nodes.label(node)} has sent logs. Is the logs collector on?")
    return Download(
        archive, "application/gzip", {"Content-Disposition": f'attachment; filename="{node.uuid}.tar.gz"'}
    )


def _require_storage(call: Call) -> None:
    if call.conf.processing.store_data == "none":
        raise NotFound("No data is kept, because [processing] store_data is none.")


def _status(call: Call, node: Row) -> Status:
    state = introspections.state(node)
    return Status(
        uuid=node.uuid,
        finished=state in ("finished", "error"),
        state=state,
        started_at=_naive(node.inspection_started_at),
        finished_at=_naive(node.inspection_ended_at),
        error=node.inspection_error,
        links=call.links(f"/v1/introspection/{node.uuid}"),
    )


def _naive(moment: datetime | None) -> str | None:
    """This API gives times in UTC without saying so."""
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}" if moment else None
