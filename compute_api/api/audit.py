"""The audit."""

from compute_api import audit
from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Routes

AUDIT = Rule("compute:audit", SITE_READER, "Check that servers, allocations and bindings agree.")
routes = Routes(native=True, slow=True)


class Problem(Output):
    subject: str
    message: str


class Unreleased(Output):
    server_uuid: str
    host_name: str


class Audit(Output):
    checked: dict[str, int]
    problems: list[Problem]
    unreleased: list[Unreleased]


@routes.get("/v2.1/audit", AUDIT)
def run_audit(call: Call) -> Audit:
    found = audit.run(call.db)
    return Audit(
        checked=found.checked,
        problems=[Problem(**each._asdict()) for each in found.problems],
        unreleased=[Unreleased(**stay._asdict()) for stay in found.unreleased],
    )
