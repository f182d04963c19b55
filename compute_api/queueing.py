"""The order in which waiting servers are served, and the hosts that are kept for each."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from compute_api.servers import Phase
from compute_api.tables import earmarks, servers
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import put
from scheduler.decisions import Request

_IN_TURN = sa.select(servers).order_by(servers.c.priority.desc(), servers.c.id)
_OLDEST = (
    sa.select(servers).filter_by(phase=Phase.SCHEDULING).order_by(servers.c.id).limit(sa.bindparam("most"))
)
_KEPT = (
    sa.select(earmarks, servers.c.priority, servers.c.id, servers.c.project_id)
    .join(servers)
    .where(servers.c.phase == Phase.QUEUED)
)
_MOST_DOUBLINGS = 2


class Party(NamedTuple):
    """Servers that are placed in one step: a gang with its optional members, or a single one."""

    members: Sequence[Row]

    @property
    def first(self) -> Row:
        return self.members[0]

    @property
    def least(self) -> int:
        """Its user may have deleted all those that it had to have."""
        return sum(not server.is_optional for server in self.members) or 1

    @property
    def rank(self) -> tuple[int, int]:
        return _rank(self.first)

    def may_wait(self, now: datetime) -> bool:
        return bool(self.first.waits_until and self.first.waits_until > now)

    def request(self, conf: cfg.ConfigOpts, now: datetime, kept: "Earmarks") -> Request:
        server = self.first
        doublings = min(int((now - server.created_at).total_seconds() / conf.queue.patience), _MOST_DOUBLINGS)
        has_turn = kept.requests_ahead(self) < conf.queue.kept_per_project
        own = {
            "count": self.least,
            "optional": len(self.members) - self.least,
            "consumer_uuid": server.uuid if len(self.members) == 1 else None,
            "excluded_hosts": list(server.failures or ()),
            "earmarked": kept.ahead_of(self.rank),
            "earmarks": 2 ** max(doublings, 0) if self.may_wait(now) and has_turn else 0,
        }
        return Request.model_validate(server.request | own)


def newcomers(conn: sa.Connection, most: int) -> list[Party]:
    """About `most` servers that the scheduler has not seen, in turn."""
    rows = conn.execute(_OLDEST, {"most": most}).all()
    if gangs := {server.reservation_id for server in rows if server.in_gang}:
        whole = _IN_TURN.filter_by(phase=Phase.SCHEDULING, in_gang=True).where(
            servers.c.reservation_id.in_(gangs)
        )
        rows = [*(server for server in rows if not server.in_gang), *conn.execute(whole)]
    return sorted(_parties(rows), key=lambda party: party.rank)


def queued(conn: sa.Connection) -> list[Party]:
    """In turn."""
    return list(_parties(conn.execute(_IN_TURN.filter_by(phase=Phase.QUEUED)).all()))


class Earmarks:
    def __init__(self, conn: sa.Connection) -> None:
        self._rows = conn.execute(_KEPT).all()

    def ahead_of(self, rank: tuple[int, float]) -> frozenset[str]:
        return frozenset(name for row in self._rows if _rank(row) < rank for name in row.host_names)

    def requests_ahead(self, party: Party) -> int:
        """Those of its own project that have hosts kept."""
        own = (row for row in self._rows if row.project_id == party.first.project_id)
        return sum(_rank(row) < party.rank for row in own)

    def of(self, server_uuid: str) -> list[str]:
        return next((row.host_names for row in self._rows if row.server_uuid == server_uuid), [])


def earmark(conn: sa.Connection, server: Row, host_names: Sequence[str]) -> None:
    if host_names:
        put(conn, earmarks, {"server_uuid": server.uuid, "host_names": list(host_names)})
    else:
        conn.execute(earmarks.delete().filter_by(server_uuid=server.uuid))


def _rank(server: Row) -> tuple[int, int]:
    """The lowest goes first."""
    return -server.priority, server.id


def _parties(rows: Sequence[Row]) -> Iterator[Party]:
    together: dict[str, list[Row]] = {}
    for server in rows:
        together.setdefault(server.reservation_id if server.in_gang else server.uuid, []).append(server)
    return map(Party, together.values())
