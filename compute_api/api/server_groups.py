"""Server groups. They are the scheduler's groups, as Nova shows them."""

from dataclasses import replace
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from compute_api import servers
from compute_api.api.server_rules import CHANGE_ANY, OWNER, READ_ALL
from rackwright_common.auth.rules import READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Amount, Input, Label, Link, Output, Paged, Positive
from rackwright_common.http.routes import Reply, Routes
from rackwright_common.http.versions import Since
from scheduler.ledger import groups
from scheduler.ledger.groups import Policy

READ = Rule("compute:server_groups:get", READER, "See the project's server groups.")
MANAGE = Rule("compute:server_groups:manage", OWNER, "Create and delete the project's server groups.")
_OLD_FIELDS = {"policies": True, "metadata": True}
routes = Routes()


class Rules(Input):
    max_server_per_host: Positive | None = None


class NewGroup(Input):
    name: Annotated[Label, Field(pattern=r"^[^/]+$")]
    policies: list[Policy] = Field(default=[], max_length=1)
    policy: Annotated[Policy | None, Since(2, 64)] = None
    rules: Annotated[Rules, Since(2, 64)] = Field(default_factory=Rules)


class NewGroupBody(Input):
    server_group: NewGroup


class GroupQuery(Paged):
    all_projects: bool = False
    offset: Amount = 0


class Group(Output):
    id: str
    name: str
    policy: Annotated[str, Since(2, 64)]
    rules: Annotated[dict[str, int], Since(2, 64)]
    policies: list[str]
    metadata: dict[str, Any] = Field(default={})
    members: list[str]
    project_id: Annotated[str, Since(2, 13)]
    user_id: Annotated[str | None, Since(2, 13)]


class OneGroup(Output):
    server_group: Group


class GroupList(Output):
    server_groups: list[Group]
    server_groups_links: list[Link] = Field(exclude_if=lambda links: not links)


@routes.get("/v2.1/os-server-groups", READ, also=(READ_ALL,))
def list_server_groups(call: Call, query: GroupQuery) -> Reply[GroupList]:
    if query.all_projects:
        call.require(READ_ALL)
    offset, window = 0 if query.marker else query.offset, call.window(query)
    with call.db.snapshot() as conn:
        project_id = None if query.all_projects else call.caller.project_id or ""
        page = groups.page(conn, replace(window, limit=window.limit + offset), project_id)
        views = [_view(conn, row) for row in page.rows[offset:]]
    hidden = {"server_groups": {"__all__": _OLD_FIELDS}} if call.version >= (2, 64) else {}
    return Reply(GroupList(server_groups=views, server_groups_links=call.next_links(page)), exclude=hidden)


@routes.post("/v2.1/os-server-groups", MANAGE)
def create_server_group(call: Call, body: NewGroupBody) -> Reply[OneGroup]:
    new, owner = body.server_group, (call.own_project("A server group"), call.caller.user_id)
    if len(policies := {*new.policies, *filter(None, [new.policy])}) != 1:
        raise Invalid(f"server_group.policy: give one of {', '.join(Policy)}.")
    with call.db.write() as conn:
        return _one(
            conn, call, groups.create(conn, new.name, policies.pop(), new.rules.max_server_per_host, *owner)
        )


@routes.get("/v2.1/os-server-groups/<group_id>", READ, also=(READ_ALL,))
def show_server_group(call: Call, group_id: str) -> Reply[OneGroup]:
    with call.db.snapshot() as conn:
        return _one(conn, call, _get(conn, group_id, call.project_unless(READ_ALL)))


@routes.delete("/v2.1/os-server-groups/<group_id>", MANAGE, status=204, also=(CHANGE_ANY,))
def delete_server_group(call: Call, group_id: str) -> None:
    with call.db.write() as conn:
        group = _get(conn, group_id, call.project_unless(CHANGE_ANY))
        groups.delete(conn, group.uuid, group.project_id)
        servers.disband(conn, group.uuid)


def _get(conn: sa.Connection, group_id: str, project_id: str | None) -> Row:
    if (group := groups.find(conn, group_id)) and project_id in (None, group.project_id):
        return group
    raise NotFound(f"Server group {group_id[:80]} could not be found.")


def _one(conn: sa.Connection, call: Call, group: Row) -> Reply[OneGroup]:
    hidden = {"server_group": _OLD_FIELDS} if call.version >= (2, 64) else {}
    return Reply(OneGroup(server_group=_view(conn, group)), exclude=hidden)


def _view(conn: sa.Connection, group: Row) -> Group:
    return Group(
        **{name: getattr(group, name) for name in ("name", "policy", "project_id", "user_id")},
        id=group.uuid,
        rules={"max_server_per_host": group.max_server_per_host} if group.max_server_per_host > 1 else {},
        policies=[group.policy],
        members=servers.in_group(conn, group.uuid),
    )
