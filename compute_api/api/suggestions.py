"""Flavors that would suit the hosts."""

from compute_api import suggestions
from compute_api.api.flavors import MANAGE
from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Routes

READ = Rule("compute:flavors:suggest", SITE_READER, "See which flavors would suit the hosts.")
routes = Routes(native=True, slow=True)


class Suggestion(Output):
    name: str
    description: str
    vcpus: int
    ram: int
    disk: int
    group: dict[str, str] | None  # Of its device profile, which has the same name.
    hosts: int
    exists: bool  # A flavor had that name before this call.


class Suggestions(Output):
    suggestions: list[Suggestion]


@routes.get("/v2.1/flavor-suggestions", READ)
def suggest_flavors(call: Call) -> Suggestions:
    with call.db.read() as conn:
        return Suggestions(suggestions=[Suggestion(**each._asdict()) for each in suggestions.make(conn)])


@routes.post("/v2.1/flavor-suggestions", MANAGE)
def create_suggested_flavors(call: Call) -> Suggestions:
    with call.db.write() as conn:
        return Suggestions(suggestions=[Suggestion(**each._asdict()) for each in suggestions.create(conn)])
