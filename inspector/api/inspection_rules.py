"""Rules in Ironic's dialect. These routes belong to the Bare Metal API."""

from typing import Any, Literal

from inspector.api.rules import READ, WRITE
from inspector.rules import store
from inspector.rules.dialects import IRONIC, IronicRule, IronicSettings
from inventory_api.api.wire import FieldQuery, Listing, ListQuery, Resource, Stored
from rackwright_common.errors import Invalid, MethodNotAllowed, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.json_patch import Patch, patched
from rackwright_common.http.routes import Plain, Routes
from rackwright_common.http.versions import Since

routes = Routes(since=Since(1, 96), too_old=NotFound)


class RuleQuery(ListQuery):
    phase: Literal["main"] | None = None


class InspectionRule(Stored):
    uuid: str
    description: str | None
    priority: int
    sensitive: bool
    phase: str
    conditions: list[dict[str, Any]] | None  # Null for a sensitive rule.
    actions: list[dict[str, Any]] | None


class InspectionRuleList(Listing):
    inspection_rules: list[InspectionRule]


RULES = Resource(
    InspectionRule,
    "inspection_rules",
    ("uuid", "description", "priority", "sensitive", "phase"),
    store.RECORDS,
    lambda _, values, __: values.update(values["shown"], phase="main"),
)


@routes.get("/v1/inspection_rules", READ)
def list_inspection_rules(call: Call, query: RuleQuery) -> Plain[InspectionRuleList]:
    with call.db.read() as conn:
        return RULES.many(
            call, store.RECORDS.page(conn, RULES.window(call, query), {"dialect": IRONIC}), query
        )


@routes.post("/v1/inspection_rules", WRITE, status=201, too_old=MethodNotAllowed)
def create_inspection_rule(call: Call, body: IronicRule) -> Plain[InspectionRule]:
    with call.db.write() as conn:
        reply = RULES.created(call, store.create(conn, call.runtime.vault, IRONIC, body.model_dump()))
    # Clients compare the reply with what they sent, and the sender knows its own secrets.
    return reply if body.sensitive else Plain({**reply.body, "actions": body.actions}, reply.headers)


@routes.delete("/v1/inspection_rules", WRITE, status=204, too_old=MethodNotAllowed)
def delete_inspection_rules(call: Call) -> None:
    with call.db.write() as conn:
        for row in store.RECORDS.all(conn, dialect=IRONIC):
            store.delete(conn, row)


@routes.get("/v1/inspection_rules/<uuid>", READ)
def show_inspection_rule(call: Call, uuid: str, query: FieldQuery) -> Plain[InspectionRule]:
    with call.db.read() as conn:
        return RULES.one(call, store.get(conn, IRONIC, uuid), query.fields)


@routes.patch("/v1/inspection_rules/<uuid>", WRITE, too_old=MethodNotAllowed)
def update_inspection_rule(call: Call, uuid: str, body: Patch) -> Plain[InspectionRule]:
    with call.db.write() as conn:
        row = store.get(conn, IRONIC, uuid)
        if row.sealed and any(
            each.field in ("actions", "conditions") and each.path.count("/") > 2 for each in body
        ):
            raise Invalid(
                "This rule holds secrets, so replace whole actions and conditions, not parts of them."
            )
        settings = patched(
            IronicSettings, row._asdict() | store.logic_of(call.runtime.vault, row), body, call.version
        )
        return RULES.one(call, store.edit(conn, call.runtime.vault, row, settings.model_dump()))


@routes.delete("/v1/inspection_rules/<uuid>", WRITE, status=204, too_old=MethodNotAllowed)
def delete_inspection_rule(call: Call, uuid: str) -> None:
    with call.db.write() as conn:
        store.delete(conn, store.get(conn, IRONIC, uuid))
