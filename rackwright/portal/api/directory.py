"""Looking up projects and users, as clients do to turn a name into an id."""

from typing import Literal

from rackwright_common.auth import users
from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.errors import NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Output
from rackwright_common.http.routes import Routes

READ = Rule("identity:directory:get", SITE_READER, "See the names and ids of projects and users.")
routes = Routes()


class NameQuery(Input):
    name: str | None = None
    domain_id: Literal["default"] | None = None


class Entry(Output):
    id: str
    name: str
    enabled: bool = True
    domain_id: str = "default"


class ProjectList(Output):
    projects: list[Entry]


class OneProject(Output):
    project: Entry


class UserList(Output):
    users: list[Entry]


class OneUser(Output):
    user: Entry


@routes.get("/v3/projects", READ)
def list_projects(call: Call, query: NameQuery) -> ProjectList:
    with call.db.read() as conn:
        rows = users.all_projects(conn)
    return ProjectList(projects=[Entry(**row._asdict()) for row in rows if query.name in (None, row.name)])


@routes.get("/v3/projects/<project_id>", READ)
def show_project(call: Call, project_id: str) -> OneProject:
    with call.db.read() as conn:
        if project := users.find_project(conn, project_id=project_id):
            return OneProject(project=Entry(**project._asdict()))
    raise NotFound(f"There is no project with the id {project_id}.")


@routes.get("/v3/users", READ)
def list_users(call: Call, query: NameQuery) -> UserList:
    with call.db.read() as conn:
        rows = [user for user, _ in users.with_grants(conn)]
    return UserList(users=[Entry(**row._asdict()) for row in rows if query.name in (None, row.name)])


@routes.get("/v3/users/<user_id>", READ)
def show_user(call: Call, user_id: str) -> OneUser:
    with call.db.read() as conn:
        if user := users.find(conn, user_id=user_id):
            return OneUser(user=Entry(**user._asdict()))
    raise NotFound(f"There is no user with the id {user_id}.")
