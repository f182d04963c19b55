"""The agent in a ramdisk: finding its node, its one token for each boot, and its heartbeats."""

import hmac
from typing import Any

import sqlalchemy as sa

from inventory_api import identity, nodes
from inventory_api.signals import Signals
from inventory_api.states import AWAITING_CALLBACK, HAS_CALLED_BACK
from rackwright_common.auth import secret_values
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound

HEARTBEAT_TIMEOUT = 300
_MASK = "******"


def is_expected(node: Row) -> bool:
    """Whether the node should be running a ramdisk now."""
    return node.step in (*AWAITING_CALLBACK, *HAS_CALLED_BACK) and not node.intent.get("in_place")


def look_up(conn: sa.Connection, node_uuid: str | None, signals: Signals) -> Row:
    ident = node_uuid or identity.match(conn, signals).best
    node = nodes.find(conn, ident, lock=True) if ident else None
    if node is None or not is_expected(node):  # One answer for both, since the caller is a stranger.
        raise NotFound("No node with this uuid or these addresses is being inspected.")
    return node


def welcome(conn: sa.Connection, node: Row) -> dict[str, Any]:
    """What the agent is told. Only the first to ask in each boot gets the token."""
    token = _MASK
    if node.agent_token_digest is None and is_expected(node):
        token = secret_values.new("")
        nodes.change(conn, node, agent_token_digest=secret_values.digest(token))
    shown = {
        "uuid": node.uuid,
        "properties": node.properties if is_expected(node) else {},
        "instance_info": {},
        "driver_internal_info": {},
    }
    config = {"heartbeat_timeout": HEARTBEAT_TIMEOUT, "agent_token": token, "agent_token_required": True}
    return {"node": shown, "config": config}


def take_heartbeat(conn: sa.Connection, node: Row, token: str | None, url: str, version: str | None) -> None:
    if not hmac.compare_digest(secret_values.digest(token or ""), node.agent_token_digest or ""):
        raise Invalid("agent_token: this is not the token that the lookup gave in this boot.")
    heard = {"agent_url": url, "agent_version": version, "agent_last_heartbeat": clock.now(conn).isoformat()}
    nodes.change(conn, node, driver_internal_info=node.driver_internal_info | heard)
