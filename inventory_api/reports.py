"""Reports as they were received, the ramdisk's last logs, and the inventory that processing made of them."""

import base64
import binascii
import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pydantic_core
import sqlalchemy as sa

from inventory_api import nodes
from inventory_api.tables import inspection_reports as reports
from inventory_api.tables import node_inventories, ramdisk_logs
from inventory_api.tables import nodes as node_table
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import put
from rackwright_common.errors import NotFound
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Outcome, Run

TASK = "inspector.report"  # The inspector's reconciler takes these.
RAMDISK, HOST, BMC = "ramdisk", "host", "bmc"
_KEPT = 10  # For each node and source.
_PRUNED_AT_ONCE = 200

_OF_NODE = reports.c.node_uuid == sa.bindparam("node")
_HEADS = (
    sa.select(*(column for column in reports.c if column.name != "body"))
    .where(_OF_NODE)
    .order_by(reports.c.id)
)
_BODY = sa.select(reports.c.body).where(reports.c.id == sa.bindparam("report"))
_INSERT = reports.insert().inline()
_MARK = reports.update().where(reports.c.id == sa.bindparam("report"))


@dataclass(frozen=True)
class Packed:
    """A report made ready to store, outside any transaction."""

    content: dict[str, Any]
    body: bytes  # The same, as JSON.
    logs: bytes | None

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> "Packed":
        logs = report.get("logs")
        try:
            archive = base64.b64decode(logs) if isinstance(logs, str) else None
        except (binascii.Error, ValueError):
            archive = None
        # Logs that cannot be read leave a mark, which becomes a warning.
        rest = {key: value for key, value in report.items() if key != "logs"}
        rest |= {"logs": False} if logs and not archive else {}
        body = pydantic_core.to_json(rest)
        if b"Infinity" in body:  # 1e999 is valid JSON, but what it is read as is not.
            rest = pydantic_core.from_json(body := pydantic_core.to_json(rest, inf_nan_mode="null"))
        return cls(rest, body, archive)

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.body).hexdigest()


def store(conn: sa.Connection, node: Row, source: str, report: Packed) -> None:
    row = {"node_uuid": node.uuid, "source": source, "body": report.body, "digest": report.digest}
    conn.execute(_INSERT, row | {"received_at": clock.now(conn), "processed": False})
    if report.logs:
        store_logs(conn, node, report.logs)
    tasks.wake(conn, TASK, node.uuid)


def heads(conn: sa.Connection, node_uuid: str) -> list[Row]:
    """Oldest first, without their bodies."""
    return list(conn.execute(_HEADS, {"node": node_uuid}))


def latest(conn: sa.Connection, node: Row) -> Row:
    if found := heads(conn, node.uuid):
        return found[-1]
    raise NotFound(f"Node {nodes.label(node)} has no stored report. Inspect it first.")


def content(conn: sa.Connection, head: Row) -> dict[str, Any]:
    return dict(
        pydantic_core.from_json(conn.execute(_BODY, {"report": head.id}).scalar_one(), cache_strings="keys")
    )


def mark_processed(conn: sa.Connection, head: Row, all_heads: list[Row], *, keep: bool) -> None:
    conn.execute(_MARK, {"report": head.id, "processed": True})
    kin = [each.id for each in all_heads if each.source == head.source and each.id <= head.id]
    if old := kin[:-_KEPT] if keep else kin:
        conn.execute(reports.delete().where(reports.c.id.in_(old)))


def prune(run: Run) -> Outcome:
    newer = reports.alias()
    is_replaced = sa.exists().where(
        newer.c.node_uuid == reports.c.node_uuid,
        newer.c.source == reports.c.source,
        newer.c.id > reports.c.id,
    )
    with run.write() as conn:
        long_ago = clock.after(conn, -86400 * run.runtime.conf.processing.keep_reports_days)
        old = sa.select(reports.c.id).where(
            reports.c.processed, reports.c.received_at < long_ago, is_replaced
        )
        ids = conn.scalars(old.limit(_PRUNED_AT_ONCE)).all()
        conn.execute(reports.delete().where(reports.c.id.in_(ids)))
    return Again(0 if len(ids) == _PRUNED_AT_ONCE else 3600)


def process_again(conn: sa.Connection, head: Row) -> None:
    conn.execute(_MARK, {"report": head.id, "processed": False})
    tasks.wake(conn, TASK, head.node_uuid)


def hand_over(conn: sa.Connection, giver: Row, taker: Row) -> None:
    """The giver's reports become the taker's newest."""
    for row in conn.execute(sa.select(reports).filter_by(node_uuid=giver.uuid).order_by(reports.c.id)).all():
        values = {key: value for key, value in row._asdict().items() if key != "id"}
        conn.execute(_INSERT, values | {"node_uuid": taker.uuid})
    if archive := logs(conn, giver.uuid):
        store_logs(conn, taker, archive)


def store_logs(conn: sa.Connection, node: Row, archive: bytes) -> None:
    put(conn, ramdisk_logs, {"node_uuid": node.uuid, "archive": archive})


def logs(conn: sa.Connection, node_uuid: str) -> bytes | None:
    archive: bytes | None = conn.scalar(sa.select(ramdisk_logs.c.archive).filter_by(node_uuid=node_uuid))
    return archive


def store_inventory(conn: sa.Connection, node: Row, document: bytes, summary: Mapping[str, str]) -> None:
    put(conn, node_inventories, {"node_uuid": node.uuid, "document": document, "summary": summary})


def inventory(conn: sa.Connection, node: Row) -> dict[str, Any]:
    """With the keys inventory and plugin_data."""
    stored = conn.scalar(sa.select(node_inventories.c.document).filter_by(node_uuid=node.uuid))
    if stored is None:
        raise NotFound(f"Node {nodes.label(node)} has no inventory yet. Inspect it first.")
    return dict(pydantic_core.from_json(stored))


def summaries(conn: sa.Connection) -> list[Row]:
    shown = node_table.c.uuid, node_table.c.name, node_table.c.resource_class, node_inventories.c.summary
    return list(conn.execute(sa.select(*shown).join(node_inventories).order_by(node_table.c.id)))


def of_hosts(conn: sa.Connection, host_uuid: str | None = None) -> dict[str, Row]:
    """What inspection knows of one host's node, or of each host's."""
    shown = (node_table.c[name] for name in ("host_uuid", "properties", "traits", "inspected_traits"))
    query = sa.select(*shown, node_inventories.c.summary).select_from(node_table.outerjoin(node_inventories))
    which = node_table.c.host_uuid == host_uuid if host_uuid else node_table.c.host_uuid.is_not(None)
    return {row.host_uuid: row for row in conn.execute(query.where(which))}
