"""What was ordered for a node: the image, the config drive, and the terms on which it joins."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from inventory_api.deploying.image_sources import Source
from inventory_api.tables import deployments, nodes
from rackwright_common.auth import host_access
from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import put
from rackwright_common.vault import Vault


@dataclass(frozen=True)
class Order:
    source: Source
    config_drive: str | dict[str, Any] | None
    joining: dict[str, Any] | None


def store(conn: sa.Connection, vault: Vault, node: Row, order: Order) -> None:
    host_access.revoke_tokens_of_node(conn, node.uuid)
    row = {
        "node_uuid": node.uuid,
        "image_name": order.source.name[:255],
        "image_uuid": order.source.image_uuid,
        "sealed_image": vault.seal(json.dumps(asdict(order.source))),
        "sealed_config_drive": vault.seal(json.dumps(order.config_drive)) if order.config_drive else None,
        "joining": order.joining,
    }
    put(conn, deployments, row | {"stage": None, "join_by": None})


def find(conn: sa.Connection, node_uuid: str) -> Row | None:
    """Without the config drive, which may be large."""
    shown = (column for column in deployments.c if column.name != "sealed_config_drive")
    return conn.execute(sa.select(*shown).filter_by(node_uuid=node_uuid)).first()


def source(conn: sa.Connection, vault: Vault, node: Row) -> Source:
    sealed = conn.execute(sa.select(deployments.c.sealed_image).filter_by(node_uuid=node.uuid)).scalar_one()
    return Source(**json.loads(vault.open(sealed)))


def config_drive(conn: sa.Connection, vault: Vault, node: Row) -> str | dict[str, Any] | None:
    sealed = conn.scalar(sa.select(deployments.c.sealed_config_drive).filter_by(node_uuid=node.uuid))
    drive: str | dict[str, Any] | None = json.loads(vault.open(sealed)) if sealed else None
    return drive


def is_whole(conn: sa.Connection, node: Row) -> bool:
    """Whether the system of its last deploy is untouched, whatever has failed since."""
    return bool(node.installed and (order := find(conn, node.uuid)) and order.is_whole)


def change(conn: sa.Connection, node_uuid: str, **values: Any) -> None:
    conn.execute(deployments.update().filter_by(node_uuid=node_uuid).values(values))


def forget(conn: sa.Connection, node: Row) -> None:
    host_access.revoke_tokens_of_node(conn, node.uuid)
    conn.execute(deployments.delete().filter_by(node_uuid=node.uuid))


def page(conn: sa.Connection, window: pages.Window) -> pages.Page:
    """Each row is a node, with its order's outline."""
    outline = (deployments.c[name] for name in ("image_name", "joining", "stage"))
    return pages.fetch(conn, sa.select(nodes, *outline).join(deployments), window, nodes.c.uuid)
