"""Users, projects, and the roles that join them."""

import uuid
from collections import defaultdict

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.auth.caller import ROLES, SYSTEM
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict, upsert
from rackwright_common.errors import Invalid, NotFound, did_you_mean
from rackwright_common.tables import projects, role_grants, tokens, users


def subject(user: Row) -> events.Subject:
    return events.Subject("user", user.id, user.name)


def any_exist(conn: sa.Connection) -> bool:
    return conn.execute(sa.select(users.c.id).limit(1)).first() is not None


def find(conn: sa.Connection, *, name: str | None = None, user_id: str | None = None) -> Row | None:
    return conn.execute(
        sa.select(users).where(users.c.id == user_id if user_id else users.c.name == name)
    ).first()


def get(conn: sa.Connection, name: str) -> Row:
    if user := find(conn, name=_checked("user", name)):
        return user
    raise NotFound(f"There is no user {name}." + did_you_mean(name, conn.scalars(sa.select(users.c.name))))


def create(conn: sa.Connection, name: str, password_hash: str) -> Row:
    row = {"id": uuid.uuid4().hex, "name": _checked("user", name), "password_hash": password_hash}
    with or_conflict(f"The user {name} already exists."):
        conn.execute(users.insert(), row | {"enabled": True})
    user = get(conn, name)
    events.record(conn, subject(user), "created", "Created.")
    return user


def set_password(conn: sa.Connection, user: Row, password_hash: str) -> None:
    conn.execute(users.update().where(users.c.id == user.id).values(password_hash=password_hash))
    conn.execute(tokens.delete().where(tokens.c.user_id == user.id))
    events.record(conn, subject(user), "password_changed", "The password was changed and all tokens revoked.")


def set_enabled(conn: sa.Connection, user: Row, enabled: bool) -> None:
    conn.execute(users.update().where(users.c.id == user.id).values(enabled=enabled))
    if not enabled:
        conn.execute(tokens.delete().where(tokens.c.user_id == user.id))
    action = "enabled" if enabled else "disabled"
    events.record(conn, subject(user), action, f"{action.capitalize()}.")


def delete(conn: sa.Connection, user: Row) -> None:
    conn.execute(users.delete().where(users.c.id == user.id))
    events.record(conn, subject(user), "deleted", "Deleted.")


def find_project(
    conn: sa.Connection, *, name: str | None = None, project_id: str | None = None
) -> Row | None:
    which = projects.c.id == project_id if project_id else projects.c.name == name
    return conn.execute(sa.select(projects).where(which)).first()


def all_projects(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(sa.select(projects).order_by(projects.c.name)))


def names(conn: sa.Connection) -> dict[str, str]:
    """Of all users and projects, by id."""
    return {
        row.id: row.name
        for table in (users, projects)
        for row in conn.execute(sa.select(table.c.id, table.c.name))
    }


def grant(conn: sa.Connection, user: Row, role: str, project: str | None) -> None:
    """Give a role in a project, which is created if it is new, or with None on the system."""
    if role not in ROLES:
        raise Invalid(f"There is no role {role}. The roles are {', '.join(ROLES)}.")
    if project is not None and find_project(conn, name=_checked("project", project)) is None:
        with or_conflict(f"The project {project} was created meanwhile. Try again."):
            conn.execute(projects.insert(), {"id": uuid.uuid4().hex, "name": project})
    upsert(
        conn, role_grants, {"user_id": user.id, "scope": _scope(conn, project), "role": role}, {"role": role}
    )
    events.record(conn, subject(user), "role_granted", f"Got the role {role} {place(project)}.")


def revoke(conn: sa.Connection, user: Row, role: str, project: str | None) -> None:
    grant_row = role_grants.c.user_id == user.id, role_grants.c.scope == _scope(conn, project)
    if not conn.execute(role_grants.delete().where(*grant_row, role_grants.c.role == role)).rowcount:
        raise NotFound(f"{user.name} was not granted the role {role} {place(project)}.")
    events.record(conn, subject(user), "role_revoked", f"Lost the role {role} {place(project)}.")


def scopes(conn: sa.Connection, user_id: str) -> set[str]:
    return set(conn.scalars(sa.select(role_grants.c.scope).where(role_grants.c.user_id == user_id)))


def with_grants(conn: sa.Connection) -> list[tuple[Row, list[tuple[str, str | None]]]]:
    """Every user, with each role and the name of its project."""
    grants = defaultdict(list)
    joined = role_grants.outerjoin(projects, projects.c.id == role_grants.c.scope)
    query = sa.select(role_grants, projects.c.name).select_from(joined)
    for row in conn.execute(query.order_by(role_grants.c.scope, role_grants.c.role)):
        grants[row.user_id].append((row.role, row.name))
    return [(user, grants[user.id]) for user in conn.execute(sa.select(users).order_by(users.c.name))]


def place(project: str | None) -> str:
    return "on the system" if project is None else f"in project {project}"


def _scope(conn: sa.Connection, project: str | None) -> str:
    if project is None:
        return SYSTEM
    if row := find_project(conn, name=_checked("project", project)):
        return str(row.id)
    known = [row.name for row in all_projects(conn)]
    raise NotFound(f"There is no project {project}." + did_you_mean(project, known))


def _checked(kind: str, name: str) -> str:
    if not 1 <= len(name) <= 64 or not name.isprintable() or name != name.strip():
        raise Invalid(f"A {kind} name needs 1 to 64 printable characters, with no space at either end.")
    return name
