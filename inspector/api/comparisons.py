"""How a machine has changed, and how it differs from its siblings."""

from typing import Annotated

from pydantic import Field

from inspector import comparison
from inspector.api.introspections import READ
from inventory_api import nodes, reports
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Output
from rackwright_common.http.routes import Routes

routes = Routes()


class DiffQuery(Input):
    old: Annotated[int, Field(ge=1)] | None = None  # Reports' ids.
    new: Annotated[int, Field(ge=1)] | None = None


class StoredReport(Output):
    id: int
    source: str
    received_at: Instant


class Diff(Output):
    old: StoredReport
    new: StoredReport
    changes: list[comparison.Change]
    reports: list[StoredReport]  # All that could be compared.


class Outliers(Output):
    compared: int
    outliers: list[comparison.Outlier]


@routes.get("/v1/introspection/<ident>/diff", READ)
def compare_inspections(call: Call, ident: str, query: DiffQuery) -> Diff:
    with call.db.read() as conn:
        node = nodes.get(conn, ident)
        old, new = comparison.pair(conn, node, query.old, query.new)
        stored = [_stored(head) for head in reports.heads(conn, node.uuid)]
        return Diff(
            old=_stored(old), new=_stored(new), changes=comparison.changes(conn, old, new), reports=stored
        )


@routes.get("/v1/outliers", READ)
def list_outliers(call: Call) -> Outliers:
    with call.db.read() as conn:
        compared, found = comparison.outliers(conn)
    return Outliers(compared=compared, outliers=found)


def _stored(head: Row) -> StoredReport:
    return StoredReport(**head._asdict())
