"""What rules would do to a node, given its last report. Nothing is written, and no api-call is made."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from inspector import inspection
from inspector.draft import Draft
from inspector.rules import deploys, engine, review
from inspector.rules.store import Rules
from inventory_api import nodes, reports
from inventory_api.node_secrets import MASK, SECRET_KEY
from inventory_api.states import Provision
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.runtime import Runtime


def run(runtime: Runtime, ident: str, given: Sequence[engine.Rule], rule_uuid: str | None) -> dict[str, Any]:
    """With neither `given` rules nor a `rule_uuid`, all that are in force."""
    with runtime.db.read() as conn:
        node = nodes.get(conn, ident)
        work = inspection.through_hooks(
            runtime,
            conn,
            node,
            reports.latest(conn, node),
            as_if_new=node.provision_state == Provision.ENROLL,
        )
        rules = given or [
            rule for rule in runtime.part(Rules).in_order(conn) if rule_uuid in (None, rule.uuid)
        ]
    if rule_uuid and not rules:
        raise NotFound(f"Rule {rule_uuid} could not be found.")
    draft, verdicts, failure = work.draft, [], work.failure
    draft.warnings, before = [], copy.deepcopy(_changeable(draft))
    for rule in rules:
        if not failure:
            verdict = engine.apply(rule, draft)
            verdicts.append(
                {
                    "uuid": rule.uuid,
                    "description": rule.description,
                    "matched": verdict.matched,
                    "why_not": verdict.why_not,
                }
            )
            failure = verdict.failure
    try:
        if not failure:
            draft.node["driver_info"] = review.edits(node, draft).get("driver_info", node.driver_info)
    except Invalid as error:
        failure = error.message
    hide = any(rule.sensitive for rule in rules)
    changes = [
        {"path": path, "before": old, "after": MASK if hide or SECRET_KEY.search(path) else new}
        for path, old, new in ([] if failure else _differences("", before, _changeable(draft)))
    ]
    sequels = [] if failure else _sequels(runtime, work)
    notes = [*draft.warnings, *(message for _, message in draft.messages), *sequels]
    return {"rules": verdicts, "changes": changes, "notes": notes, "failure": failure}


def _sequels(runtime: Runtime, work: inspection.Inspection) -> list[str]:
    """What would follow an inspection that succeeds."""
    notes = []
    if wish := deploys.wish(work.draft, work.found.report.signals):
        notes.append(f"If newly discovered, it would be deployed for its {wish.allowed_by}.")
    with runtime.db.read() as conn:
        obstacles = deploys.obstacles(conn, runtime.state_path, work.draft)
        notes += [f"A deploy could not start now. {each}" for each in obstacles]
    return notes + [f"It would call {urlsplit(request['url']).netloc}." for request in work.draft.calls]


def _changeable(draft: Draft) -> dict[str, Any]:
    return {**draft.node, "ports": draft.ports, "plugin_data": draft.plugin_data}


def _differences(path: str, before: Any, after: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in sorted({*before, *after}):
            yield from _differences(f"{path}/{key}", before.get(key), after.get(key))
    elif before != after:
        yield path, before, after
