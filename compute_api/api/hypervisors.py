"""Hosts as hypervisors."""

import json
from collections import Counter
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from compute_api import stays
from compute_api.api import services
from compute_api.api.services import READ
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound, RackwrightError
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Link, Output, Paged, ShortText
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.versions import Since
from scheduler import host_totals, hosts
from scheduler.host_totals import HostTotals
from scheduler.vocabulary import HOST_CLASSES

routes = Routes()
_BRIEF = ("id", "hypervisor_hostname", "state", "status", "servers")


class NotProvided(RackwrightError):
    status, code = 501, "not_implemented"


class WithServers(Input):
    with_servers: Annotated[bool, Since(2, 53)] = False


class HypervisorQuery(Paged, WithServers):
    hypervisor_hostname_pattern: Annotated[ShortText | None, Since(2, 53)] = None


class HypervisorList(Output):
    hypervisors: list[dict[str, Any]]
    hypervisors_links: list[Link] = Field(default=[])


class OneHypervisor(Output):
    hypervisor: dict[str, Any]


class Statistics(Output):
    hypervisor_statistics: dict[str, int]


@routes.get("/v2.1/os-hypervisors", READ)
def list_hypervisors(call: Call, query: HypervisorQuery) -> Plain[HypervisorList]:
    return _listing(call, query, _BRIEF)


@routes.get("/v2.1/os-hypervisors/detail", READ)
def list_hypervisors_in_detail(call: Call, query: HypervisorQuery) -> Plain[HypervisorList]:
    return _listing(call, query, None)


@routes.get("/v2.1/os-hypervisors/statistics", READ)
def show_statistics(call: Call) -> Statistics:
    _removed_in(call, (2, 88), "Sum the usages in the Placement API.")
    with call.db.snapshot() as conn:
        rows = [host.uuid for host in hosts.everyone(conn) if host.enabled]
        totals = host_totals.of(conn, rows, call.conf.default_availability_zone).values()
    sums = Counter(_figures(HostTotals()) | {"count": len(rows)})
    for each in totals:
        sums.update(_figures(each))
    return Statistics(hypervisor_statistics=sums)


@routes.get("/v2.1/os-hypervisors/<ident>", READ)
def show_hypervisor(call: Call, ident: str, query: WithServers) -> OneHypervisor:
    with call.db.snapshot() as conn:
        return OneHypervisor(hypervisor=_views(conn, call, [_host(conn, call, ident)], query.with_servers)[0])


@routes.get("/v2.1/os-hypervisors/<ident>/uptime", READ)
def show_uptime(call: Call, ident: str) -> None:
    with call.db.snapshot() as conn:
        _host(conn, call, ident)
    raise NotProvided("Hosts do not report their uptime.")


@routes.get("/v2.1/os-hypervisors/<pattern>/search", READ)
def search_hypervisors(call: Call, pattern: str) -> Plain[HypervisorList]:
    _removed_in(call, (2, 53), "Use hypervisor_hostname_pattern.")
    return _listing(call, HypervisorQuery(hypervisor_hostname_pattern=pattern[:255]), _BRIEF)


@routes.get("/v2.1/os-hypervisors/<pattern>/servers", READ)
def list_hypervisors_servers(call: Call, pattern: str) -> Plain[HypervisorList]:
    _removed_in(call, (2, 53), "Use with_servers.")
    return _listing(
        call, HypervisorQuery(hypervisor_hostname_pattern=pattern[:255], with_servers=True), _BRIEF
    )


def _removed_in(call: Call, version: tuple[int, int], advice: str) -> None:
    if call.version >= version:
        raise NotFound(f"This route ended with version {version[0]}.{version[1]}. {advice}")


def _host(conn: sa.Connection, call: Call, ident: str) -> Row:
    if host := hosts.find(conn, ident) if call.version >= (2, 53) else hosts.numbered(conn, ident):
        return host
    raise NotFound(f"Hypervisor {ident[:80]} could not be found.")


def _listing(call: Call, query: HypervisorQuery, fields: tuple[str, ...] | None) -> Plain[HypervisorList]:
    with call.db.snapshot() as conn:
        if query.marker and call.version < (2, 53):
            if not (last := hosts.numbered(conn, query.marker) or hosts.find(conn, query.marker)):
                raise Invalid(f"marker: {query.marker[:80]} names nothing in this list.")
            query.marker = last.uuid
        page = hosts.page(conn, call.window(query), query.hypervisor_hostname_pattern)
        views = _views(conn, call, page.rows, query.with_servers)
    if fields:
        views = [{key: view[key] for key in fields if key in view} for view in views]
    links = [link.model_dump() for link in call.next_links(page)]
    return Plain({"hypervisors": views, **({"hypervisors_links": links} if links else {})})


def _views(conn: sa.Connection, call: Call, rows: list[Row], with_servers: bool) -> list[dict[str, Any]]:
    totals = host_totals.of(conn, [host.uuid for host in rows], call.conf.default_availability_zone)
    hosted = stays.servers_on(conn, [host.uuid for host in rows]) if with_servers else {}
    views = []
    for host in rows:
        reported, ident = json.loads(host.capabilities or "{}"), services.identifier(call, host.id, host.uuid)
        view = {
            "id": ident,
            "hypervisor_hostname": host.name,
            "state": "up" if hosts.is_up(host) else "down",
            "status": "enabled" if host.enabled else "disabled",
            "hypervisor_type": reported.get("hypervisor_type"),
            "hypervisor_version": reported.get("hypervisor_version", 0),
            "host_ip": host.address,
            "service": {"id": ident, "host": host.name, "disabled_reason": host.disabled_reason},
        }
        if call.version >= (2, 88):
            view["uptime"] = None
        else:
            cpu = reported.get("cpu_info", {})
            view |= {
                **_figures(totals[host.uuid]),
                "cpu_info": cpu if call.version >= (2, 28) else json.dumps(cpu),
            }
        if with_servers:
            view["servers"] = [
                {"uuid": server.uuid, "name": server.name} for server in hosted.get(host.uuid, ())
            ]
        views.append(view)
    return views


def _figures(totals: HostTotals) -> dict[str, int]:
    cpu, ram, disk = (totals.resources[name] for name in HOST_CLASSES)
    return {
        "vcpus": cpu.total,
        "vcpus_used": cpu.used + cpu.reserved,
        "memory_mb": ram.total,
        "memory_mb_used": ram.used + ram.reserved,
        "free_ram_mb": ram.total - ram.used - ram.reserved,
        "local_gb": disk.total,
        "local_gb_used": disk.used + disk.reserved,
        "free_disk_gb": disk.total - disk.used - disk.reserved,
        "disk_available_least": disk.total - disk.used - disk.reserved,
        "running_vms": totals.consumers,
        "current_workload": totals.building,
    }
