"""Who may do what to servers."""

import sqlalchemy as sa

from compute_api import servers
from rackwright_common.auth import users
from rackwright_common.auth.rules import ADMIN, PROJECT_MEMBER, READER, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound, did_you_mean
from rackwright_common.http.call import Call
from scheduler.ledger import stamps

OWNER = f"{ADMIN} or ({PROJECT_MEMBER})"
READ = Rule("compute:servers:get", READER, "See the project's servers.")
READ_ALL = Rule(
    "compute:servers:get_all_projects", SITE_READER, "See every project's servers, and their hosts."
)
CREATE = Rule("compute:servers:create", PROJECT_MEMBER, "Create a server in the project.")
CHOOSE_HOST = Rule("compute:servers:create:requested_destination", ADMIN, "Name the host of a new server.")
GO_FIRST = Rule("compute:servers:create:priority", ADMIN, "Give a request a priority above 0.")
CHANGE = Rule(
    "compute:servers:update",
    OWNER,
    "Rename, start, stop, reboot, resize and renew the project's servers, and read their consoles.",
)
CHANGE_ANY = Rule("compute:servers:update_all_projects", ADMIN, "Do that to any project's server.")
MOVE = Rule("compute:servers:migrate", ADMIN, "Migrate and evacuate servers.")
DELETE = Rule("compute:servers:delete", OWNER, "Delete one of the project's servers.")
DELETE_ANY = Rule("compute:servers:delete_all_projects", ADMIN, "Delete any project's server.")


def project_named(conn: sa.Connection, call: Call, ident: str, any_project: Rule) -> str:
    """Its id. Only projects that sign in here have names that are known here."""
    found = users.find_project(conn, project_id=ident) or users.find_project(conn, name=ident)
    if (project_id := found.id if found else ident) != call.caller.project_id:
        call.require(any_project)
    if len(ident) > 255 or (not found and call.conf.auth_strategy == "local"):
        known = [project.name for project in users.all_projects(conn)]
        raise NotFound(f"There is no project {ident[:80]}." + did_you_mean(ident[:80], known))
    return project_id


def locked(conn: sa.Connection, call: Call, server_id: str, any_project: Rule = CHANGE_ANY) -> Row:
    """The server, which nothing else changes until the transaction ends."""
    stamps.lock(conn)
    return servers.get(conn, server_id, call.project_unless(any_project))
