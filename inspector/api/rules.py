"""Rules in ironic-inspector's dialect, and the dry run, which takes both."""

from typing import Any

from pydantic import Field

from inspector.rules import dry_run, store
from inspector.rules.dialects import INSPECTOR, InspectorRule
from rackwright_common.auth.rules import ADMIN, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Link, Output, ShortText, UuidText
from rackwright_common.http.routes import Plain, Routes

READ = Rule("introspection:rule:get", ADMIN, "See inspection rules, and try them on stored data.")
WRITE = Rule("introspection:rule:create", ADMIN, "Create, change and delete inspection rules.")
routes = Routes()


class RuleSummary(Output):
    uuid: str
    description: str | None
    scope: str | None
    links: list[Link]


class WholeRule(RuleSummary):
    conditions: list[dict[str, Any]]
    actions: list[dict[str, Any]]


class RuleList(Output):
    rules: list[RuleSummary]


class DryRunRequest(Input):
    node: ShortText
    rules: list[dict[str, Any]] = Field(default=[], max_length=500, description="Rules that are not stored.")
    rule_uuid: UuidText | None = None


class DryRun(Output):
    rules: list[dict[str, Any]]
    changes: list[dict[str, Any]]
    notes: list[str]
    failure: str | None


@routes.get("/v1/rules", READ)
def list_rules(call: Call) -> RuleList:
    with call.db.read() as conn:
        return RuleList(
            rules=[RuleSummary(**_view(call, row)) for row in store.RECORDS.all(conn, dialect=INSPECTOR)]
        )


@routes.post("/v1/rules", WRITE, status=201)
def create_rule(call: Call, body: InspectorRule) -> Plain[WholeRule]:
    with call.db.write() as conn:
        row = store.create(conn, call.runtime.vault, INSPECTOR, body.model_dump())
    return Plain(_view(call, row), status=200 if call.version < (1, 6) else None)


@routes.delete("/v1/rules", WRITE, status=204)
def delete_rules(call: Call) -> None:
    with call.db.write() as conn:
        for row in store.RECORDS.all(conn, dialect=INSPECTOR):
            store.delete(conn, row)


@routes.get("/v1/rules/<uuid>", READ)
def show_rule(call: Call, uuid: str) -> Plain[WholeRule]:
    with call.db.read() as conn:
        return Plain(_view(call, store.get(conn, INSPECTOR, uuid)))


@routes.delete("/v1/rules/<uuid>", WRITE, status=204)
def delete_rule(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        store.delete(conn, store.get(conn, INSPECTOR, uuid))


@routes.post("/v1/rules/dry_run", READ)
def try_rules(call: Call, body: DryRunRequest) -> Plain[DryRun]:
    rules = []
    for number, document in enumerate(body.rules, 1):
        try:
            rules.append(store.from_document(document))
        except Invalid as error:
            raise Invalid(f"Rule {number}: {error.message}") from None
    return Plain(
        dry_run.run(call.runtime, body.node, sorted(rules, key=lambda rule: -rule.priority), body.rule_uuid)
    )


def _view(call: Call, row: Row) -> dict[str, Any]:
    links = call.links(f"/v1/rules/{row.uuid}")
    return {"uuid": row.uuid, "description": row.description, "scope": row.scope, "links": links, **row.shown}
