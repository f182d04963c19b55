"""Why a server is where it is, or is nowhere."""

import sqlalchemy as sa

from compute_api import migrations, queueing, servers, stays
from compute_api.api import queue
from compute_api.api.server_models import APPEARANCE
from compute_api.api.server_rules import READ, READ_ALL
from compute_api.queueing import Earmarks
from compute_api.servers import Phase
from rackwright_common.db.columns import Row
from rackwright_common.db.pages import Window
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Output
from rackwright_common.http.routes import Routes

routes = Routes(native=True, also=(READ_ALL,))


class Move(Output):
    kind: str
    status: str
    source_host: str
    target_host: str | None
    reason: str | None
    created_at: Instant


class Hosting(Output):
    """All that names hosts."""

    host: str | None
    devices: list[str]
    scores: dict[str, float]
    nearest_miss: str | None
    failures: dict[str, str]
    hosts_kept: list[str]
    unreleased_on: list[str]
    moves: list[Move]


class Explanation(Output):
    id: str
    name: str
    status: str
    phase: str
    flavor: str
    decision: str | None
    fault: str | None
    deadline: Instant | None
    expires_at: Instant | None
    host_trouble: str | None
    waiting: queue.Waiting | None
    hosting: Hosting | None


@routes.get("/v2.1/servers/<server_id>/explanation", READ)
def explain_server(call: Call, server_id: str) -> Explanation:
    with call.db.snapshot() as conn:
        server = servers.get(conn, server_id, call.project_unless(READ_ALL), deleted_too=True)
        kept, parties = Earmarks(conn), queueing.queued(conn) if server.phase == Phase.QUEUED else []
        own = (each for each in enumerate(parties, 1) if any(row.id == server.id for row in each[1].members))
        waiting = next((queue.view(*each, kept) for each in own), None)
        hosts_kept = kept.of(waiting.server_uuid) if waiting else []
        home = stays.home_of(conn, server.uuid)
        trouble = stays.why_unable(conn, home, is_guest=servers.is_guest(server)) if home else None
        hosting = _hosting(conn, server, hosts_kept) if call.allows(READ_ALL) else None
    return Explanation(
        **{name: getattr(server, name) for name in ("name", "phase", "fault", "deadline", "expires_at")},
        id=server.uuid,
        status=APPEARANCE[server.phase].status,
        flavor=server.flavor["name"],
        decision=(server.reasoning or {}).get("summary"),
        host_trouble=trouble,
        waiting=waiting,
        hosting=hosting,
    )


def _hosting(conn: sa.Connection, server: Row, hosts_kept: list[str]) -> Hosting:
    reasoning, own = server.reasoning or {}, stays.of(conn, server.uuid)
    home = stays.home_among(own)
    moves = migrations.page(conn, Window(10), {"server_uuid": server.uuid}).rows
    return Hosting(
        host=home.host_name if home else None,
        devices=stays.device_addresses(home) if home else [],
        scores=reasoning.get("scores", {}),
        nearest_miss=reasoning.get("nearest_miss"),
        failures=server.failures or {},
        hosts_kept=hosts_kept,
        unreleased_on=[stay.host_name for stay in own if not stay.wanted],
        moves=[Move(**row._asdict()) for row in reversed(moves)],
    )
