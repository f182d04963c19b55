"""What a host's agent calls: what it should hold, what it does hold, and the files that go with that."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import Field, IPvAnyAddress

from compute_api import consoles, guests, host_reports, stays
from compute_api.api.desired_state import DesiredState, desired_state
from compute_api.goals import Goal
from inventory_api import images
from rackwright_common.auth.rules import HOST, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import LenientInput, UuidText
from rackwright_common.http.routes import Routes
from rackwright_common.http.streams import Download, Upload
from scheduler import restored

AGENT = Rule("compute:agent", HOST, "Fetch and confirm a host's own workloads.")
_REPORT_LIMIT = 4 * 1024 * 1024
routes = Routes()
WorkVersion = Annotated[int, Field(ge=0, lt=2**63)]


class GuestReport(LenientInput):
    running: bool
    addresses: Annotated[list[IPvAnyAddress], Field(max_length=16)] | None = None
    folder: Annotated[str, Field(pattern=r"^/[^\x00-\x1f]{1,1000}$")] | None = None


class HostReport(LenientInput):
    """By the uuids of stays."""

    version: WorkVersion
    held: dict[UuidText, Annotated[str, Field(max_length=1000)] | None]  # Each with its error, or null.
    busy: list[UuidText] = Field(default=[])
    guests: dict[UuidText, GuestReport] = Field(default={})


class Holding(LenientInput):
    digest: str = ""  # Of the desired state that the host last acted on.


class ConsoleLog(LenientInput):
    asked: WorkVersion
    text: str


@routes.get("/v2.1/agent/workloads", AGENT)
def show_desired_state(call: Call, query: Holding) -> DesiredState:
    with call.db.read() as conn:
        if not restored.is_marked(conn, call.host_uuid):
            return desired_state(conn, call.runtime, call.host_uuid)
    with call.db.write() as conn:
        restored.judge(conn, call.host_uuid, query.digest)
    with call.db.read() as conn:
        restored.refuse_if_marked(conn, call.host_uuid)
        return desired_state(conn, call.runtime, call.host_uuid)


@routes.put("/v2.1/agent/workloads", AGENT, status=204, body_limit=_REPORT_LIMIT)
def report_workloads(call: Call, body: HostReport) -> None:
    seen = {
        uuid: host_reports.Sighting(
            each.running, None if each.addresses is None else list(map(str, each.addresses)), each.folder
        )
        for uuid, each in body.guests.items()
    }
    report = host_reports.Report(body.version, body.held, set(body.busy), seen)
    with call.db.read() as conn:
        restored.refuse_if_marked(conn, call.host_uuid)
        has_news = host_reports.has_news(conn, call.host_uuid, report)
    if has_news:
        with call.db.write() as conn:
            host_reports.take(conn, call.conf, call.host_uuid, report)


@routes.get("/v2.1/agent/stays/<stay_uuid>/image", AGENT)
def download_image(call: Call, stay_uuid: str) -> Download:
    with call.db.read() as conn:
        stay = _own(conn, call, stay_uuid)
        if (guest := guests.of(conn, [stay.server_uuid]).get(stay.server_uuid)) is None:
            raise NotFound("A lease has no image.")
        if (image := guests.stored_image(conn, guest)) is None:
            raise NotFound(f"The image {guest.image['id']} has been deleted.")
    return Download(images.open_data(call.runtime, image))


@routes.get("/v2.1/agent/stays/<stay_uuid>/disk", AGENT)
def download_staged_disk(call: Call, stay_uuid: str) -> Download:
    with call.db.read() as conn:
        image = images.get(conn, _staged(_own(conn, call, stay_uuid), is_sender=False))
    return Download(images.open_data(call.runtime, image))


@routes.put("/v2.1/agent/stays/<stay_uuid>/disk", AGENT, status=204, slow=True)
def upload_staged_disk(call: Call, stay_uuid: str, body: Upload) -> None:
    with call.db.read() as conn:
        staged = _staged(_own(conn, call, stay_uuid), is_sender=True)
    images.upload(call.runtime, staged, body, body.size)


@routes.put("/v2.1/agent/stays/<stay_uuid>/console", AGENT, status=204, body_limit=_REPORT_LIMIT)
def report_console(call: Call, stay_uuid: str, body: ConsoleLog) -> None:
    with call.db.write() as conn:
        consoles.store(conn, _own(conn, call, stay_uuid), body.asked, body.text)


def _own(conn: sa.Connection, call: Call, stay_uuid: str) -> Row:
    stay = stays.find(conn, stay_uuid)
    if not (stay and stay.wanted and stay.host_uuid == call.host_uuid):
        raise NotFound("That server is not on this host.")
    return stay


def _staged(stay: Row, *, is_sender: bool) -> str:
    if "staged" not in stay.terms or is_sender != (stay.goal == Goal.EXPORT):
        raise NotFound(f"This host has no disk to {'send' if is_sender else 'fetch'} for that server.")
    return str(stay.terms["staged"])
