"""What projects hold, summed."""

from collections import defaultdict

import sqlalchemy as sa

from scheduler.tables import allocations, consumers

_JOINED = allocations.join(consumers)
_SUM = sa.func.sum(allocations.c.used)
UNKNOWN_TYPE = "unknown"


def by_type(
    conn: sa.Connection, project_id: str, user_id: str | None
) -> tuple[dict[str, dict[str, int]], dict[str, int]]:
    """For each consumer type: its amounts by class, and how many consumers it has."""
    owner = [consumers.c.project_id == project_id, *([consumers.c.user_id == user_id] if user_id else [])]
    kind = consumers.c.consumer_type
    counts = conn.execute(sa.select(kind, sa.func.count()).where(*owner).group_by(kind)).all()
    return _sums(conn, kind, UNKNOWN_TYPE, *owner), {name or UNKNOWN_TYPE: count for name, count in counts}


def by_project(conn: sa.Connection, host_uuid: str) -> dict[str, dict[str, int]]:
    return _sums(conn, consumers.c.project_id, "(system)", consumers.c.host_uuid == host_uuid)


def _sums(
    conn: sa.Connection, key: sa.Column[str], if_null: str, *which: sa.ColumnElement[bool]
) -> dict[str, dict[str, int]]:
    query = sa.select(key, allocations.c.resource_class, _SUM).select_from(_JOINED).where(*which)
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for name, resource_class, used in conn.execute(query.group_by(key, allocations.c.resource_class)):
        found[name or if_null][resource_class] = int(used)
    return found
