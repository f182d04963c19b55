"""os-hosts: each host's totals, what each project uses of them, and emptying one."""

from pydantic import Field

from compute_api import draining
from compute_api.api import services
from compute_api.api.server_rules import CHANGE_ANY, MOVE
from compute_api.api.services import READ
from rackwright_common.db import clock
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Output, ShortText
from rackwright_common.http.routes import Routes
from scheduler import host_totals, hosts
from scheduler.ledger import usages

routes = Routes()
_SIZES = {"cpu": "VCPU", "memory_mb": "MEMORY_MB", "disk_gb": "DISK_GB"}


class HostQuery(Input):
    zone: ShortText | None = None


class HostList(Output):
    hosts: list[dict[str, str]]


class HostUse(Output):
    host: list[dict[str, dict[str, int | str]]]


class DrainTerms(Input):
    cold: bool = False
    parallel: int = Field(default=2, ge=1, le=1000)
    elapsed: float = Field(default=0, ge=0, le=10**8)  # Seconds since the first call of this drain.


class Holdout(Output):
    id: str
    name: str | None  # None for a claim that is no server's.
    why: str


class Holdouts(Output):
    left: list[Holdout]


@routes.get("/v2.1/os-hosts", READ)
def list_hosts(call: Call, query: HostQuery) -> HostList:
    with call.db.snapshot() as conn:
        found = [
            each
            for each in services.entries(conn, call)
            if each.enabled and query.zone in (None, *each.zones)
        ]
    return HostList(
        hosts=[
            {
                "host_name": each.host,
                "service": each.binary.removeprefix("nova-"),
                "zone": ",".join(each.zones),
            }
            for each in found
        ]
    )


@routes.get("/v2.1/os-hosts/<name>", READ)
def show_host(call: Call, name: str) -> HostUse:
    with call.db.snapshot() as conn:
        host = hosts.get(conn, name)
        resources = host_totals.of(conn, [host.uuid], "")[host.uuid].resources.items()
        lines = [
            ("(total)", {name: each.total for name, each in resources}),
            ("(used_now)", {name: each.used + each.reserved for name, each in resources}),
            ("(used_max)", {name: each.used for name, each in resources}),
            *sorted(usages.by_project(conn, host.uuid).items()),
        ]
    return HostUse(
        host=[
            {
                "resource": {
                    "host": host.name,
                    "project": project,
                    **{key: held.get(of, 0) for key, of in _SIZES.items()},
                }
            }
            for project, held in lines
        ]
    )


@routes.post("/v2.1/os-hosts/<name>/drain", MOVE, native=True, slow=True, also=(CHANGE_ANY,))
def drain_host(call: Call, name: str, body: DrainTerms) -> Holdouts:
    """Begins the moves that can begin now. Disable the host first, and repeat this until nothing is left."""
    call.require(CHANGE_ANY)
    with call.db.snapshot() as conn:
        host, began = hosts.get(conn, name), clock.after(conn, -body.elapsed)
    left = draining.advance(call.runtime, host, draining.Terms(began, body.cold, body.parallel, call.caller))
    return Holdouts(left=[Holdout(**each._asdict()) for each in left])
