"""os-hosts: each host's totals, and what each project uses of them."""

from compute_api.api import services
from compute_api.api.services import READ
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


@routes.get("/v2.1/os-hosts", READ)
def list_hosts(call: Call, query: HostQuery) -> HostList:
    with call.db.read() as conn:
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
    with call.db.read() as conn:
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
