"""The provision verbs: the states from which each may be asked for, and what it starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from inventory_api import bmc_access, nodes, provisioning
from inventory_api.deploying import erasures, guards, orders, plans, requests
from inventory_api.states import CLEANING, DEPLOYING, Provision, Step
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.runtime import Runtime
from scheduler import hosts

_FAILED = (Provision.INSPECT_FAILED, Provision.CLEAN_FAILED, Provision.ADOPT_FAILED)
_HINTS = {
    ("inspect", Provision.ACTIVE): (
        "It runs a host or a system: use 'openstack baremetal introspection start'."
    ),
    ("active", Provision.ACTIVE): "To write it again, rebuild it.",
    ("active", Provision.MANAGEABLE): "Provide it first.",
    ("manage", Provision.ACTIVE): "Undeploy it first.",
}


@dataclass(frozen=True)
class Request:
    verb: str
    wishes: requests.Wishes = field(default_factory=requests.Wishes)
    clean_steps: Sequence[str] = ()

    @property
    def why(self) -> str:
        return f"{self.verb} was requested."


def carry_out(conn: sa.Connection, runtime: Runtime, node: Row, request: Request) -> None:
    """Call this with the node from `nodes.get_to_change`."""
    verb, state = request.verb, node.provision_state
    if verb not in _VERBS:
        raise Invalid(f"target: {verb} is not supported. The targets are {', '.join(_VERBS)}.")
    start, states = _VERBS[verb]
    if verb == "abort" and provisioning.is_inspecting(node):
        provisioning.abort(conn, node)
        return
    if not (plans.is_followed(node) and state in states):
        nodes.refuse_if_busy(node)
    if state not in states and not (verb == "manage" and node.adopted and not node.host_uuid):
        hint = (
            "Retire its host first." if verb == "manage" and node.adopted else _HINTS.get((verb, state), "")
        )
        needed = " or ".join(repr(str(each)) for each in states)
        raise Invalid(
            f"Node {nodes.label(node)} is in state '{state}', and {verb} needs {needed}. {hint}".strip()
        )
    start(conn, runtime, node, request)


def _manage(conn: sa.Connection, runtime: Runtime, node: Row, request: Request) -> None:
    if node.provision_state == Provision.ENROLL:
        provisioning.verify(conn, runtime.conf, node, request.why, {})
        return
    nodes.refuse_if_protected(node)
    provisioning.move(
        conn, node, Provision.MANAGEABLE, None, request.why, last_error=None, **provisioning.let_go(node)
    )


def _inspect(conn: sa.Connection, runtime: Runtime, node: Row, _request: Request) -> None:
    provisioning.inspect(conn, runtime.conf, node)


def _provide(conn: sa.Connection, runtime: Runtime, node: Row, request: Request) -> None:
    guards.refuse_disturbing(conn, node)
    nodes.refuse_if_retired(node)
    if steps := erasures.owed(runtime.conf, node):
        requests.clean(conn, runtime, node, steps, Provision.AVAILABLE, request.why)
    else:
        provisioning.move(conn, node, Provision.AVAILABLE, None, request.why, last_error=None)


def _deploy(conn: sa.Connection, runtime: Runtime, node: Row, request: Request) -> None:
    wishes = replace(request.wishes, as_before=node.provision_state != Provision.AVAILABLE)
    requests.deploy(conn, runtime, node, wishes, request.why)


def _undeploy(conn: sa.Connection, runtime: Runtime, node: Row, _request: Request) -> None:
    requests.undeploy(conn, runtime, node)


def _clean(conn: sa.Connection, runtime: Runtime, node: Row, request: Request) -> None:
    steps = request.clean_steps or [erasures.METADATA]
    requests.clean(conn, runtime, node, steps, Provision.MANAGEABLE, request.why)


def _adopt(conn: sa.Connection, runtime: Runtime, node: Row, request: Request) -> None:
    guards.refuse_disturbing(conn, node)
    bmc_access.check(runtime.conf, node)
    if node.provision_state == Provision.DEPLOY_FAILED:
        if not orders.is_whole(conn, node):
            raise Invalid(
                f"Node {nodes.label(node)} has no whole system to go back to. Deploy or undeploy it."
            )
        why = "it goes back to the system that it had. Its power is as it was."
        provisioning.move(conn, node, Provision.ACTIVE, None, why, last_error=None)
        if node.host_uuid:
            hosts.set_enabled(conn, node.host_uuid, False, "Its rebuild failed. Power it on, and enable it.")
        return
    orders.forget(conn, node)
    heading: dict[str, Any] = {"target_provision_state": Provision.ACTIVE, "last_error": None}
    provisioning.move(conn, node, Provision.ADOPTING, Step.VERIFY, request.why, **heading)


def _abort(conn: sa.Connection, _runtime: Runtime, node: Row, _request: Request) -> None:
    if "failure" not in node.intent:
        plans.give_up(conn, node, "Canceled by operator: it was aborted.")


_VERBS: dict[str, tuple[Callable[[sa.Connection, Runtime, Row, Request], None], Sequence[Provision]]] = {
    "manage": (_manage, (Provision.ENROLL, Provision.AVAILABLE, *_FAILED)),
    "inspect": (_inspect, (Provision.MANAGEABLE, Provision.INSPECT_FAILED)),
    "provide": (_provide, (Provision.MANAGEABLE,)),
    "active": (_deploy, (Provision.AVAILABLE, Provision.DEPLOY_FAILED)),
    "rebuild": (_deploy, (Provision.ACTIVE, Provision.DEPLOY_FAILED)),
    "deleted": (_undeploy, (Provision.ACTIVE, Provision.DEPLOY_FAILED, *DEPLOYING)),
    "clean": (_clean, (Provision.MANAGEABLE,)),
    "adopt": (_adopt, (Provision.MANAGEABLE, Provision.ADOPT_FAILED, Provision.DEPLOY_FAILED)),
    "abort": (_abort, (Provision.INSPECT_WAIT, *DEPLOYING, *CLEANING)),
}
