"""Which hosts a target means. A host is not let in by a claim that nobody has approved."""

import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common.auth import host_access
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, did_you_mean
from rackwright_common.runtime import Runtime
from scheduler import hosts
from state_api import facts, standing
from state_api.host import exact_json
from state_api.host.protocol import FACTS
from state_api.sandbox.pool import WORKERS, Sandbox
from state_api.sources.snapshots import Snapshot
from state_engine import targets

_NEVER_ENABLED = "it has never been enabled"
_FACT = re.compile(r"(?<![\w:])(zone|aggregates|metadata|traits|accelerators|gpus|hardware|workloads):")


class Target(NamedTuple):
    text: str
    matcher: str = "glob"
    unapproved: bool = False  # Believe what hosts now claim, and take those that were never enabled.

    @classmethod
    def listing(cls, named: Iterable[Row]) -> "Target":
        return cls(",".join(each.name for each in named), "list")


class Selection(NamedTuple):
    hosts: list[Row]
    skipped: dict[str, str]  # Why, by name.

    @property
    def undecided(self) -> list[str]:
        """The skipped hosts that the target may well have meant."""
        return [name for name, why in self.skipped.items() if why != _NEVER_ENABLED]


class Member(NamedTuple):
    host: Row
    approved: Mapping[str, Any]  # Grains.
    current: Mapping[str, Any]


def members(conn: sa.Connection, conf: cfg.ConfigOpts, *, with_grains: bool) -> list[Member]:
    """The hosts that have not been revoked."""
    admitted = host_access.admitted(conn)
    everyone = [host for host in hosts.everyone(conn) if host.uuid in admitted]
    if not with_grains:
        return [Member(host, {}, {}) for host in everyone]
    fleet, rows = facts.Fleet(conn, conf), standing.with_grains(conn)
    return [member(host, fleet.of(host), rows.get(host.uuid)) for host in everyone]


def member(host: Row, known: facts.Facts, row: Row | None) -> Member:
    approved, current = row and row.approved, known.claims(row.grains if row else None)
    grains = known.as_grains(host.name, approved or None)
    return Member(host, grains, grains if approved == current else known.as_grains(host.name, current))


def select(runtime: Runtime, target: Target, snapshot: Snapshot) -> Selection:
    with runtime.db.read() as conn:
        fleet = members(conn, runtime.conf, with_grains=target.matcher not in targets.BY_NAME)
    groups, selection = snapshot.options.get("nodegroups", {}), Selection([], {})
    pillars = _pillars(runtime, fleet, snapshot) if needs_pillar(target, groups) else {}
    named = _names(target)
    for each in fleet:
        if isinstance(pillar := pillars.get(each.host.name, {}), str):
            selection.skipped[each.host.name] = f"its pillar does not render: {pillar}"
        elif (verdict := _judge(each, target, pillar, groups, is_named=each.host.name in named)) is True:
            selection.hosts.append(each.host)
        elif verdict:
            selection.skipped[each.host.name] = verdict
    if target.matcher == "list" and (unknown := sorted(named - {each.host.name for each in fleet})):
        hint = did_you_mean(unknown[0], (each.host.name for each in fleet))
        raise Invalid(f"target: no host named {unknown[0][:80]} has joined, or it was revoked.{hint}")
    if not selection.hosts:
        raise Invalid(
            f"target: {target.text[:200]} matches {_why_none(target, fleet, selection)}", code="no_match"
        )
    return selection


def _names(target: Target) -> set[str]:
    if target.matcher == "list":
        return {name.strip() for name in target.text.split(",")} - {""}
    return {target.text} if target.matcher == "glob" else set()


def _judge(
    each: Member, target: Target, pillar: Mapping[str, Any], groups: Mapping[str, Any], *, is_named: bool
) -> bool | str:
    """Whether it is chosen, or why it is skipped."""

    def matches(grains: Mapping[str, Any]) -> bool:
        try:
            return targets.matches(
                targets.Subject(each.host.name, grains, pillar, groups), target.text, target.matcher
            )
        except ValueError as error:
            raise Invalid(f"target: {error}") from None

    now = is_named or (target.matcher != "list" and matches(each.current))
    if target.unapproved:
        return now
    if each.approved is not each.current and each.approved != each.current and now != matches(each.approved):
        return "it turns on grains that have changed and are not approved"
    return _NEVER_ENABLED if now and each.host.never_enabled and not is_named else now


def needs_pillar(target: Target, groups: Mapping[str, Any]) -> bool:
    def texts() -> Iterator[str]:
        yield target.text
        if target.matcher == "nodegroup" or "N@" in target.text:
            yield from map(str, groups.values())

    if target.matcher not in ("compound", "nodegroup"):
        return target.matcher.startswith("pillar")
    return any(re.search(r"\b[IJ]\W?@", text) for text in texts())


def _pillars(runtime: Runtime, fleet: list[Member], snapshot: Snapshot) -> dict[str, Any]:
    """Each host's pillar, or what went wrong."""

    def render(each: Member) -> Any:
        try:
            rendered = runtime.part(Sandbox).pillar(snapshot.pillar_digest, each.approved, {})
        except Conflict as failure:
            return failure.message
        return exact_json.loads(rendered)["pillar"]

    with ThreadPoolExecutor(WORKERS) as threads:
        return dict(zip((each.host.name for each in fleet), threads.map(render, fleet), strict=True))


def _why_none(target: Target, fleet: list[Member], selection: Selection) -> str:
    if selection.skipped:
        name, why = next(iter(selection.skipped.items()))
        return f"only hosts that are skipped, such as {name}: {why}. Name it exactly, or use --unapproved."
    hint = did_you_mean(target.text, (each.host.name for each in fleet))
    if target.matcher not in targets.BY_NAME and (fact := _FACT.search(target.text)):
        hint = f" The server's facts stand under one grain, as in {FACTS}:{fact[0]}..."
    elif target.matcher == "glob" and re.search("[,@:]", target.text):
        hint = " Use -L for a list, -G for a grain, or -C for a compound target."
    return f"none of the {len(fleet)} hosts.{hint}"
