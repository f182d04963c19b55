"""GET /allocation_candidates."""

import dataclasses
from typing import Any

import sqlalchemy as sa

from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Rendered, Routes
from rackwright_common.http.versions import Since
from scheduler.api.candidate_query import CandidateQuery
from scheduler.api.group_arguments import UNKNOWN_CLASS
from scheduler.candidates import finding, rendering
from scheduler.candidates.query import Query
from scheduler.ledger import names, providers
from scheduler.snapshot.columns import Snapshot
from scheduler.snapshot.mirror import Mirror

LIST = Rule(
    "placement:allocation_candidates:list", SITE_READER, "List the ways in which a request can be met."
)
routes = Routes()


class Candidates(Output):
    allocation_requests: list[dict[str, Any]]
    provider_summaries: dict[str, dict[str, Any]]


@routes.get("/allocation_candidates", LIST, since=Since(1, 10))
def list_candidates(call: Call, query: CandidateQuery) -> Rendered[Candidates]:
    wanted, options = query.read(call.version), call.conf.placement
    if (most := options.max_allocation_candidates) > 0:
        wanted = dataclasses.replace(wanted, limit=min(wanted.limit or most, most))
    with call.runtime.part(Mirror).reading() as (conn, hosts):
        _check_names(conn, hosts, wanted)
        rows = _tree_rows(conn, hosts, wanted)
        found = (
            []
            if rows is None
            else finding.find(hosts, wanted, rows, shuffle=options.randomize_allocation_candidates)
        )
        return Rendered(rendering.render(hosts, wanted, found, call.version))


def _check_names(conn: sa.Connection, hosts: Snapshot, query: Query) -> None:
    names.CLASSES.require(conn, query.totals.keys() - hosts.catalog.custom_classes, UNKNOWN_CLASS)
    traits = query.root_traits.names.union(*(group.traits.names for group in query.groups.values()))
    names.TRAITS.require(conn, traits - hosts.catalog.custom_traits)


def _tree_rows(conn: sa.Connection, hosts: Snapshot, query: Query) -> dict[str, int] | None:
    """None if an in_tree names no provider."""
    rows = {}
    for uuid in filter(None, {group.in_tree for group in query.groups.values()}):
        provider = providers.find(conn, uuid)
        if provider is None or provider.root_uuid not in hosts.row_of:
            return None
        rows[uuid] = hosts.row_of[provider.root_uuid]
    return rows
