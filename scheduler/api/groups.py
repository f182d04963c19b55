"""Groups, which a request joins with the hint `group`."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from rackwright_common.auth.rules import SITE_READER, SITE_WRITER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Label, Output, Paged, Positive
from rackwright_common.http.routes import Routes
from scheduler.ledger import groups

READ = Rule("placement:groups:read", SITE_READER, "See groups and their members.")
MANAGE = Rule("placement:groups:manage", SITE_WRITER, "Create and delete groups.")
routes = Routes(native=True)


class Owner(Input):
    project_id: Label | None = None  # The caller's own, unless given.

    def project(self, call: Call) -> str:
        return self.project_id or call.caller.project_id or ""


class GroupQuery(Paged, Owner):
    pass


class NewGroup(Owner):
    name: Annotated[Label, Field(pattern=r"^[^/]+$")]
    policy: groups.Policy
    max_server_per_host: Positive | None = None


class Group(Output):
    uuid: str
    name: str
    project_id: str
    policy: str
    max_server_per_host: int
    members: dict[str, str]  # Each consumer, and the uuid of its host.


class GroupList(Output):
    groups: list[Group]
    next: str | None


@routes.get("/groups", READ)
def list_groups(call: Call, query: GroupQuery) -> GroupList:
    with call.db.snapshot() as conn:
        page = groups.page(conn, call.window(query), query.project(call))
        return GroupList(groups=[_view(conn, row) for row in page.rows], next=call.next_url(page))


@routes.post("/groups", MANAGE, status=201)
def create_group(call: Call, body: NewGroup) -> Group:
    with call.db.write() as conn:
        owner = body.project(call), call.caller.user_id
        return _view(conn, groups.create(conn, body.name, body.policy, body.max_server_per_host, *owner))


@routes.get("/groups/<ident>", READ)
def show_group(call: Call, ident: str, query: Owner) -> Group:
    with call.db.snapshot() as conn:
        return _view(conn, groups.get(conn, ident, query.project(call)))


@routes.delete("/groups/<ident>", MANAGE, status=204)
def delete_group(call: Call, ident: str, query: Owner) -> None:
    with call.db.write() as conn:
        groups.delete(conn, ident, query.project(call))


def _view(conn: sa.Connection, group: Row) -> Group:
    return Group(**group._asdict(), members=groups.members(conn, group.uuid))
