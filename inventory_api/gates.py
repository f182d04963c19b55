"""Taking turns across all processes, each kind of turn on one row."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from inventory_api.tables import gates
from rackwright_common.db import clock

_LOCK = sa.select(gates.c.opens_at).where(gates.c.name == sa.bindparam("gate")).with_for_update()


def enter_discovery(conn: sa.Connection) -> None:
    """Until this transaction ends, nobody else enrols an unknown machine."""
    conn.execute(_LOCK, {"gate": "discovery"}).one()


def next_power_on(conn: sa.Connection, interval: float) -> datetime:
    """Reserve the first free moment."""
    opens_at: datetime | None = conn.execute(_LOCK, {"gate": "power on"}).scalar_one()
    turn = max(filter(None, (opens_at, clock.now(conn))))
    conn.execute(
        gates.update().filter_by(name="power on").values(opens_at=turn + timedelta(seconds=interval))
    )
    return turn
