"""The whole site at a glance, for the dashboard and 'rackwright status'."""

from inventory_api import nodes
from rackwright.portal import fleet, status
from rackwright.portal.overviews import Overviews
from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Plain, Routes

READ = Rule("identity:fleet:read", SITE_READER, "See every machine's condition, and the site's totals.")
routes = Routes()


class MachineList(Output):
    machines: list[fleet.Machine]


class OneMachine(Output):
    machine: fleet.Machine


class OneStatus(Output):
    status: status.Status


@routes.get("/status", READ, slow=True)
def show_status(call: Call) -> Plain[OneStatus]:
    return Plain({"status": call.runtime.part(Overviews).latest().status})


@routes.get("/machines", READ, slow=True)
def list_machines(call: Call) -> Plain[MachineList]:
    """Not in pages, since a map needs them all, and as of one moment."""
    return Plain({"machines": call.runtime.part(Overviews).latest().machines})


@routes.get("/machines/<ident>", READ)
def show_machine(call: Call, ident: str) -> Plain[OneMachine]:
    """By its node's name or uuid, or its host's."""
    with call.db.snapshot() as conn:
        node = nodes.of_machine(conn, ident)
        return Plain({"machine": fleet.machines(conn, call.conf.default_availability_zone, node)[0]})
