"""A deployed system's way to being a host: its token and script, its deadline, and its first highstate."""

import shlex
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from pydantic import Field

from inventory_api import agent_bundles, nodes
from inventory_api.deploying import orders
from inventory_api.tables import deployments
from inventory_api.tables import nodes as node_table
from rackwright_common import events, portal_address
from rackwright_common.auth import host_access, noauth
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid
from rackwright_common.http.models import Input, Label
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Reconciler, Run
from rackwright_common.runtime import Runtime
from rackwright_common.tls import pins
from scheduler import aggregates, hosts
from scheduler.ledger import stamps

_TASK = "inventory.join"
_AWAITS_HIGHSTATE = "It is enabled when its first highstate has succeeded."
_SCRIPT = """\
#!/bin/sh
# Installs the Rackwright agent, and joins. The token serves once, and only this machine.
cd "$(mktemp -d)" || exit
give_up_at=$(($(date +%s) + {seconds}))
until {command}; do
    [ "$(date +%s)" -lt "$give_up_at" ] || exit 1
    sleep 10
done
"""


class Stage(StrEnum):
    BOOTING = "booting"
    LATE = "late"
    CONVERGING = "converging"
    JOINED = "joined"


class Terms(Input):
    enable: bool = False  # With `converge`, only once that has succeeded.
    converge: bool = False
    aggregates: list[Label] = Field(default=[], max_length=32)


def checked(conn: sa.Connection, runtime: Runtime, node: Row, terms: Terms) -> dict[str, Any]:
    noauth.refuse_if_on(runtime.conf, "Join tokens")
    if not agent_bundles.any_exist(conn):
        raise Invalid("The server has no agent to hand out. Run 'rackwright agent bundle' first.")
    if not node.host_uuid and hosts.find(conn, name := _host_name(conn, node)):
        raise Conflict(f"There is already a host named {name}. Rename the node, or retire that host.")
    aggregates.named(conn, terms.aggregates)
    return terms.model_dump()


def script(conn: sa.Connection, runtime: Runtime, node: Row, terms: Terms, authority: str | None) -> str:
    """With a new token. An earlier one stays valid, since the ramdisk may have got that one after all."""
    options = runtime.conf.deploy
    token = host_access.issue_join_token(
        conn,
        uses=1,
        enable=terms.enable and not terms.converge,
        expires_at=clock.after(conn, options.write_timeout + options.join_timeout),
        aggregates=[each.uuid for each in aggregates.named(conn, terms.aggregates)],
        node_uuid=node.uuid,
    )
    url, prefix = portal_address.split(_portal(runtime, node.intent["contact"]["api"]))
    command = agent_bundles.command(url, prefix, pins.pinned(token, authority), authority)
    name = shlex.quote(_host_name(conn, node))
    return _SCRIPT.format(seconds=options.join_timeout, command=f"{command} --name {name}")


def await_host(conn: sa.Connection, node: Row) -> None:
    if (order := orders.find(conn, node.uuid)) and order.joining:
        orders.change(conn, node.uuid, stage=Stage.BOOTING, join_by=None)
        tasks.wake(conn, _TASK, node.uuid)


def note_joined(conn: sa.Connection, node: Row) -> None:
    host_access.revoke_tokens_of_node(conn, node.uuid)
    if (order := orders.find(conn, node.uuid)) and order.stage in (Stage.BOOTING, Stage.LATE):
        stage = Stage.CONVERGING if order.joining["converge"] else Stage.JOINED
        orders.change(conn, node.uuid, stage=stage, join_by=None)
        tasks.wake(conn, _TASK, node.uuid)
        if order.joining["converge"] and order.joining["enable"]:
            hosts.set_enabled(conn, node.host_uuid, False, _AWAITS_HIGHSTATE)


def converging(conn: sa.Connection) -> set[str]:
    """The uuids of the hosts whose deploy asked for a highstate that has yet to succeed."""
    hosted = sa.select(node_table.c.host_uuid).join(deployments)
    return set(conn.scalars(hosted.where(deployments.c.stage == Stage.CONVERGING))) - {None}


def note_hindrance(conn: sa.Connection, host_uuid: str, why: str) -> None:
    """So that whoever follows the deploy hears of it."""
    node, reason = nodes.of_host(conn, host_uuid), events.storable(f"Its first highstate cannot start. {why}")
    if node and node.last_error != reason:
        nodes.change(conn, nodes.get(conn, node.uuid, lock=True), last_error=reason)


def note_converged(conn: sa.Connection, host_uuid: str) -> None:
    node = nodes.of_host(conn, host_uuid)
    if node and (order := orders.find(conn, node.uuid)) and order.stage == Stage.CONVERGING:
        orders.change(conn, node.uuid, stage=Stage.JOINED)
        if node.last_error:
            nodes.change(conn, nodes.get(conn, node.uuid, lock=True), last_error=None)
        if hosts.get(conn, host_uuid).disabled_reason == _AWAITS_HIGHSTATE:  # Or an operator has had a say.
            hosts.set_enabled(conn, host_uuid, True)


def _host_name(conn: sa.Connection, node: Row) -> str:
    if node.host_uuid:
        return str(hosts.get(conn, node.host_uuid).name)
    return (node.name or "").replace("~", "-").lstrip("._-")[:200] or f"node-{node.uuid[:8]}"


def _portal(runtime: Runtime, reached_at: str) -> str:
    """By default, at the address that the machine's ramdisk has just reached."""
    if configured := runtime.conf.endpoints.portal:
        return str(configured).rstrip("/")
    place = urlsplit(reached_at).netloc
    if runtime.is_all_in_one:
        return f"https://{place}{portal_address.PREFIX}"
    return f"https://{portal_address.with_port(place, portal_address.PORT)}"


def _keep_deadline(run: Run) -> Outcome:
    timeout = run.runtime.conf.deploy.join_timeout
    with run.write() as conn:
        stamps.lock(conn)
        node, order = nodes.find(conn, run.subject, lock=True), orders.find(conn, run.subject)
        if not (node and order and order.stage in (Stage.BOOTING, Stage.CONVERGING)):
            return Done()
        if order.join_by is None:
            orders.change(conn, node.uuid, join_by=clock.after(conn, timeout))
            return Again(timeout)
        if (left := clock.seconds_until(conn, order.join_by)) > 0:
            return Again(left)
        reason = (
            f"Its system did not join within {timeout} s. The image needs cloud-init, curl, systemd and "
            "Python 3.11, and must reach the portal under a name in its certificate: see [endpoints] portal. "
            "On the machine, look at /var/log/cloud-init-output.log."
        )
        if order.stage == Stage.CONVERGING:  # A later success still counts.
            reason = f"It has joined, but no highstate succeeded within {timeout} s. See its host's events."
        else:
            host_access.revoke_tokens_of_node(conn, node.uuid)
            orders.change(conn, node.uuid, stage=Stage.LATE)
        nodes.change(conn, node, last_error=reason)
        events.record(conn, nodes.subject(node), "not_joined", reason, "error")
    return Done()


RECONCILER = Reconciler(_TASK, _keep_deadline, workers=2)
