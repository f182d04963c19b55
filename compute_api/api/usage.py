"""What projects have used."""

from datetime import UTC, datetime

from compute_api import usage
from compute_api.api.server_models import Moment
from compute_api.api.server_rules import project_named
from rackwright_common.auth import users
from rackwright_common.auth.rules import READER, SITE_READER, Rule
from rackwright_common.db import clock
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Output
from rackwright_common.http.routes import Routes

READ = Rule("compute:usage:get", READER, "See what the project has used.")
READ_ALL = Rule("compute:usage:get_all_projects", SITE_READER, "See what every project has used.")
routes = Routes(native=True, slow=True)


class UsageQuery(Input):
    start: Moment = datetime(2000, 1, 1, tzinfo=UTC)
    end: Moment | None = None
    project: Label | None = None


class Use(Output):
    project_id: str
    project: str  # Its name, if it is known here.
    user_id: str
    user: str
    model: str | None  # None for servers with no GPU.
    gpu_hours: float
    cpu_hours: float
    memory_gib_hours: float


class Usage(Output):
    start: Instant
    end: Instant
    usage: list[Use]


@routes.get("/v2.1/usage", READ, also=(READ_ALL,))
def show_usage(call: Call, query: UsageQuery) -> Usage:
    with call.db.snapshot() as conn:
        if (end := query.end or clock.now(conn)) <= query.start:
            raise Invalid("start: the period must start before it ends.")
        project_id = (
            project_named(conn, call, query.project, READ_ALL)
            if query.project
            else call.project_unless(READ_ALL)
        )
        found, names = usage.between(conn, query.start, end, project_id), users.names(conn)
    uses = [
        Use(
            project_id=project,
            project=names.get(project, project),
            user_id=user,
            user=names.get(user, user),
            model=model,
            gpu_hours=hours.gpu,
            cpu_hours=hours.cpu,
            memory_gib_hours=hours.memory_gib,
        )
        for (project, user, model), hours in found.items()
    ]
    return Usage(start=query.start, end=end, usage=uses)
