"""Console logs. They stay on their hosts, which send the end of one when it is asked for."""

import time
from collections.abc import Collection

import sqlalchemy as sa

from compute_api import servers, stays
from compute_api.tables import consoles
from rackwright_common.db.columns import Row
from rackwright_common.db.database import Database
from rackwright_common.db.writes import upsert
from rackwright_common.errors import Conflict, NotFound
from scheduler import hosts
from scheduler.ledger import stamps

_PATIENCE = 15.0


def read(db: Database, server_uuid: str, project_id: str | None) -> str:
    """If the host is silent, what it last sent."""
    with db.write() as conn:
        stamps.lock(conn)
        server = servers.get(conn, server_uuid, project_id)
        if not servers.is_guest(server):
            raise Conflict(f"The server {server.name} is a lease, so it has no console.")
        if (home := stays.home_of(conn, server.uuid)) is None:
            raise Conflict(f"The server {server.name} is on no host, so it has no console.")
        asked = hosts.announce_work(conn, [home.host_uuid])
        upsert(
            conn,
            consoles,
            {"server_uuid": server.uuid, "asked": asked, "answered": 0, "text": ""},
            {"asked": asked},
        )
        give_up_at = time.monotonic() + (_PATIENCE if hosts.get(conn, home.host_uuid).up else 0)
    while True:
        with db.read() as conn:
            console = conn.execute(sa.select(consoles).filter_by(server_uuid=server.uuid)).first()
        if console is None or console.answered >= asked or time.monotonic() > give_up_at:
            break
        time.sleep(0.05)
    if not (console and console.answered):
        raise Conflict(f"The host of the server {server.name} has not sent its console log. It may be down.")
    return str(console.text)


def asked_for(conn: sa.Connection, server_uuids: Collection[str]) -> dict[str, int]:
    if not server_uuids:
        return {}
    query = sa.select(consoles.c.server_uuid, consoles.c.asked).where(consoles.c.asked > consoles.c.answered)
    return dict(conn.execute(query.where(consoles.c.server_uuid.in_(server_uuids))).all())


def store(conn: sa.Connection, stay: Row, asked: int, text: str) -> None:
    if not stays.is_home(stay):
        raise NotFound("That server is no longer on this host.")
    mine = consoles.update().filter_by(server_uuid=stay.server_uuid)
    conn.execute(
        mine.where(consoles.c.answered < asked, consoles.c.asked >= asked).values(answered=asked, text=text)
    )
