"""Groups: consumers that must, or should, run together or apart."""

import uuid
from collections import Counter
from collections.abc import Iterable, Set
from enum import StrEnum

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound
from scheduler.ledger import stamps
from scheduler.ledger.consumers import MOVE_TYPE
from scheduler.tables import consumers, groups

_BY_UUID = sa.select(groups).where(groups.c.uuid == sa.bindparam("group"))
_MEMBERS = sa.select(consumers.c.uuid, consumers.c.host_uuid).where(
    consumers.c.group_uuid == sa.bindparam("group")
)


class Policy(StrEnum):
    AFFINITY = "affinity"
    ANTI_AFFINITY = "anti-affinity"
    SOFT_AFFINITY = "soft-affinity"
    SOFT_ANTI_AFFINITY = "soft-anti-affinity"


def create(
    conn: sa.Connection, name: str, policy: Policy, most: int | None, project_id: str, user_id: str | None
) -> Row:
    if most and policy != Policy.ANTI_AFFINITY:
        raise Invalid("max_server_per_host: only a group with the policy anti-affinity takes this.")
    stamps.lock(conn)
    if conn.execute(sa.select(groups.c.id).filter_by(project_id=project_id, name=name)).first():
        raise Conflict(f"This project already has a group named {name}.", code="duplicate_name")
    new = str(uuid.uuid4())
    rule = {"policy": policy, "max_server_per_host": most or 1}
    conn.execute(
        groups.insert(), {"uuid": new, "name": name, "project_id": project_id, "user_id": user_id, **rule}
    )
    events.record(conn, events.Subject("group", new, name), "created", f"Created with the policy {policy}.")
    return get(conn, new, project_id)


def find(conn: sa.Connection, group_uuid: str) -> Row | None:
    return conn.execute(_BY_UUID, {"group": group_uuid}).first()


def get(conn: sa.Connection, ident: str, project_id: str) -> Row:
    """One of the project's groups, by uuid or name."""
    named = sa.or_(groups.c.uuid == ident, groups.c.name == ident)
    if group := conn.execute(sa.select(groups).filter_by(project_id=project_id).where(named)).first():
        return group
    raise NotFound(f"This project has no group {ident[:255]}.")


def page(conn: sa.Connection, window: pages.Window, project_id: str | None) -> pages.Page:
    """None stands for every project."""
    owned = [] if project_id is None else [groups.c.project_id == project_id]
    return pages.fetch(conn, sa.select(groups).where(*owned), window, groups.c.uuid)


def delete(conn: sa.Connection, ident: str, project_id: str) -> None:
    """Its members keep what they hold."""
    stamps.lock(conn)
    group = get(conn, ident, project_id)
    conn.execute(consumers.update().filter_by(group_uuid=group.uuid).values(group_uuid=None))
    conn.execute(groups.delete().filter_by(uuid=group.uuid))
    events.record(conn, events.Subject("group", group.uuid, group.name), "deleted", "Deleted.")


def members(conn: sa.Connection, group_uuid: str, ignored: Set[str] = frozenset()) -> dict[str, str]:
    """Each member's host."""
    return {uuid: host for uuid, host in conn.execute(_MEMBERS, {"group": group_uuid}) if uuid not in ignored}


def is_moving(conn: sa.Connection, group: Row, ignored: Set[str]) -> bool:
    """Then there is no telling on which host an affinity group will end up."""
    moving = sa.select(consumers.c.uuid).filter_by(group_uuid=group.uuid, consumer_type=MOVE_TYPE)
    return group.policy == Policy.AFFINITY and not set(conn.scalars(moving)) <= ignored


def admits(conn: sa.Connection, group_uuid: str, host_uuid: str, ignored: Set[str] = frozenset()) -> bool:
    """Whether one more member may go to the host. Ask under the lock, or two claims can both pass."""
    if (group := find(conn, group_uuid)) is None:
        return True
    on_hosts = Counter(members(conn, group_uuid, ignored).values())
    if group.policy == Policy.ANTI_AFFINITY:
        return bool(on_hosts[host_uuid] < group.max_server_per_host)
    if group.policy == Policy.AFFINITY:
        return (not on_hosts or host_uuid in on_hosts) and not is_moving(conn, group, ignored)
    return True


def require_intact(conn: sa.Connection, group_uuids: Iterable[str | None]) -> None:
    """After members were moved by hand."""
    for group in filter(None, (find(conn, each) for each in set(group_uuids) if each)):
        on_hosts = Counter(members(conn, group.uuid).values())
        crowded = max(on_hosts.values(), default=0) > group.max_server_per_host
        if {Policy.ANTI_AFFINITY: crowded, Policy.AFFINITY: len(on_hosts) > 1}.get(group.policy):
            raise Conflict(
                f"This would break the {group.policy} rule of the group {group.name}.", code="group.broken"
            )
