"""Deploying many nodes through the API, and following each until it has come as far as was asked."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from rackwright.client import Client
from rackwright_common.errors import Invalid, NotFound, did_you_mean, some
from rackwright_common.remote import RemoteError, direct_session

_MOST_SHOWN = 20
_OUTAGE_BORNE = 600


class Standing(NamedTuple):
    node: str
    phase: str
    error: str | None = None
    is_over: bool = True


def chosen(client: Client, patterns: Sequence[str]) -> dict[str, str]:
    """From each node's uuid to its label."""
    listed = client.each("baremetal", "/v1/nodes", "nodes", fields="uuid,name")
    labels, found = {node["uuid"]: node["name"] or node["uuid"] for node in listed}, dict[str, str]()
    for pattern in patterns:
        fitting = {
            uuid: name for uuid, name in labels.items() if uuid == pattern or fnmatchcase(name, pattern)
        }
        if not fitting:
            raise NotFound(f"No node matches {pattern}.{did_you_mean(pattern, labels.values())}")
        found |= fitting
    return found


def check(client: Client, nodes: Mapping[str, str], order: Mapping[str, Any]) -> None:
    _refuse_missing(order["image"])
    by_reason: dict[str, list[str]] = {}
    for name, reason in start(client, nodes, {**order, "dry_run": True}).items():
        by_reason.setdefault(reason, []).append(name)
    lines = [f"{some(names)}: {why}" for why, names in by_reason.items()]
    if lines:
        more = [f"And {len(lines) - _MOST_SHOWN} more."] * (len(lines) > _MOST_SHOWN)
        raise Invalid("\n".join(["Nothing was deployed.", *lines[:_MOST_SHOWN], *more]), code="list")


def _refuse_missing(image: str) -> None:
    """The ramdisk would find out only once the old system is given up. It may reach what we cannot."""
    if image.startswith(("http://", "https://")):
        with (
            suppress(OSError, ValueError),
            direct_session() as session,
            session.get(image, stream=True, timeout=5) as reply,
        ):
            if reply.status_code in (404, 410):
                raise NotFound(f"Nothing was deployed. The image's URL answers {reply.status_code}.")


def start(client: Client, nodes: Mapping[str, str], order: Mapping[str, Any]) -> dict[str, str]:
    """Returns the refusals, by node."""
    refused = {}
    for uuid, name in nodes.items():
        try:
            client.call("baremetal", "POST", f"/v1/nodes/{uuid}/deployment", order)
        except RemoteError as error:
            if error.may_pass and order.get("dry_run"):
                raise
            refused[name] = error.message
    return refused


def follow(client: Client, nodes: Mapping[str, str], say: Callable[[str], object]) -> list[Standing]:
    began, answered, told = time.monotonic(), time.monotonic(), dict[str, str]()
    ended: dict[str, Standing] = {}
    while len(ended) < len(nodes):
        try:
            now = standings(client, {uuid: name for uuid, name in nodes.items() if name not in ended})
            answered = time.monotonic()
        except RemoteError as error:
            if not error.may_pass or time.monotonic() - answered > _OUTAGE_BORNE:
                raise
            now = []
        for each in now:
            if told.get(each.node) != each.phase:
                told[each.node] = each.phase
                say(f"{time.monotonic() - began:5.0f} s  {each.node}: {each.phase}")
            ended |= {each.node: each} if each.is_over else {}
        if len(ended) < len(nodes):
            time.sleep(min(2.0, 0.2 + (time.monotonic() - began) / 20))
    return [ended[name] for name in nodes.values()]


def standings(client: Client, nodes: Mapping[str, str]) -> list[Standing]:
    found = {each["node_uuid"]: each for each in client.each("baremetal", "/v1/deployments", "deployments")}
    waits = any(found.get(uuid, {}).get("stage") == "converging" for uuid in nodes)
    hosts = {each["name"]: each for each in client.each("state", "/v1/hosts", "hosts")} if waits else {}
    return [
        _standing(name, found[uuid], hosts) if uuid in found else _without_order(client, uuid, name)
        for uuid, name in nodes.items()
    ]


def _standing(name: str, deployment: Mapping[str, Any], hosts: Mapping[str, Any]) -> Standing:
    state, stage, host = deployment["provision_state"], deployment["stage"], deployment["host"]
    if state in ("deploying", "wait call-back"):
        return Standing(name, deployment["step"], is_over=False)
    if state != "active" or (stage != "joined" and deployment["last_error"]):
        return Standing(name, "failed", deployment["last_error"] or f"It is '{state}'.")
    if stage == "booting":
        return Standing(name, "booting its system, to join", is_over=False)
    if stage == "converging":
        highstate = hosts.get(host)
        if highstate is None or (highstate["highstate_at"] and not highstate["converged"]):
            see = (
                f"See 'rackwright job show {highstate['highstate_job']}'."
                if highstate
                else "Its host is gone."
            )
            return Standing(name, "failed", f"It has joined, but its first highstate did not succeed. {see}")
        return Standing(name, f"joined as {host}; converging", is_over=False)
    converged = " and converged" * bool(stage and deployment["join"]["converge"])
    return Standing(name, f"joined as {host}{converged}" if stage else "active")


def _without_order(client: Client, uuid: str, name: str) -> Standing:
    """Its deploy was only pretended, or it has been undeployed meanwhile."""
    state = client.call("baremetal", "GET", f"/v1/nodes/{uuid}")["provision_state"]
    return Standing(name, state, None if state == "active" else f"It is '{state}'.")
