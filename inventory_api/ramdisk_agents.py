"""The agent in a ramdisk: finding its node, its one token for each boot, and its heartbeats."""

import hmac
import ipaddress
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from inventory_api import identity, nodes, provisioning
from inventory_api.node_secrets import MASK
from inventory_api.signals import Signals, ip_address
from inventory_api.states import (
    AWAITING_CALLBACK,
    AWAITING_RAMDISK,
    COMMANDING_RAMDISK,
    HAS_CALLED_BACK,
    Contact,
    Step,
)
from rackwright_common.auth import secret_values
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.reconciler import tasks
from rackwright_common.runtime import Runtime

_WITH_ORDERS = (*AWAITING_RAMDISK, *COMMANDING_RAMDISK)


def is_expected(node: Row) -> bool:
    """Whether the node should be running a ramdisk now."""
    steps = (*AWAITING_CALLBACK, *HAS_CALLED_BACK, *_WITH_ORDERS)
    return node.step in steps and not node.intent.get("in_place")


def look_up(conn: sa.Connection, node_uuid: str | None, signals: Signals) -> Row:
    ident = node_uuid or identity.match(conn, signals).best
    node = nodes.find(conn, ident, lock=True) if ident else None
    if node is None or not is_expected(node):  # One answer for both, since the caller is a stranger.
        raise NotFound("No node with this uuid or these addresses is being inspected, deployed or cleaned.")
    return node


def welcome(conn: sa.Connection, runtime: Runtime, node: Row) -> dict[str, Any]:
    """What the agent is told. Only the first to ask in each boot gets the token."""
    token, timeout = MASK, runtime.conf.api.ramdisk_heartbeat_timeout
    if node.agent_token_digest is None and is_expected(node):
        token = secret_values.new("")
        values: dict[str, Any] = {"agent_token_digest": secret_values.digest(token)}
        if node.step in _WITH_ORDERS:
            values["sealed_agent_token"] = runtime.vault.seal(token)
        if node.step == Step.AWAIT_RAMDISK:  # It has booted, so the long wait is over.
            values["deadline"] = clock.after(conn, timeout)
            tasks.wake(conn, provisioning.TASK, node.uuid, after=timeout)
        nodes.change(conn, node, **values)
    shown = {
        "uuid": node.uuid,
        "properties": node.properties if is_expected(node) else {},
        "instance_info": {},
        "driver_internal_info": {},
    }
    config = {"heartbeat_timeout": timeout, "agent_token": token, "agent_token_required": True}
    return {"node": shown, "config": config}


def take_heartbeat(
    conn: sa.Connection, node: Row, token: str | None, contact: Contact, version: str | None
) -> None:
    if not hmac.compare_digest(secret_values.digest(token or ""), node.agent_token_digest or ""):
        raise Invalid("agent_token: this is not the token that the lookup gave in this boot.")
    _check_url(contact)
    now = clock.now(conn).isoformat()
    heard = {"agent_url": contact["url"], "agent_version": version, "agent_last_heartbeat": now}
    nodes.note(conn, node, heard)
    if node.step in _WITH_ORDERS:
        if "contact" not in node.intent:
            nodes.change(conn, node, intent=node.intent | {"contact": contact})
        elif (first := node.intent["contact"]["url"]) != contact["url"]:
            raise Invalid(f"callback_url: this boot's ramdisk is at {first}.")
        tasks.wake(conn, provisioning.TASK, node.uuid)  # It sends one whenever a command has ended.


def is_same_address(one: str | None, other: str | None) -> bool:
    def plain(text: str) -> object:
        address = ipaddress.ip_address(text)
        return getattr(address, "ipv4_mapped", None) or address

    one, other = ip_address(one), ip_address(other)
    return bool(one and other and plain(one) == plain(other))


def _check_url(contact: Contact) -> None:
    """Commands and secrets are sent there, so a caller must not point it at another machine."""
    try:
        url = urlsplit(contact["url"])
        is_bare = url.port != 0 and url.path in ("", "/") and not (url.query or "@" in url.netloc)
    except ValueError:
        is_bare = False
    if not (is_bare and is_same_address(url.hostname, contact["address"])):
        raise Invalid(
            f"callback_url: this must be the caller's own address, {contact['address']}, and a port. "
            "Behind a proxy, see [oslo_middleware] trusted_proxies."
        )
