"""Keeping rules. One that is sensitive, or that sets a secret, is stored encrypted."""

import json
import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from inspector.rules import deploys, dialects
from inspector.rules.engine import Rule
from inspector.tables import inspection_rules
from inventory_api.node_secrets import MASK, SECRET_KEY, is_instance_secret
from inventory_api.records import Records
from rackwright_common import config_files, events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound, SetupError
from rackwright_common.http import json_input
from rackwright_common.runtime import Runtime
from rackwright_common.text_files import read_yaml
from rackwright_common.vault import Vault

RECORDS = Records(inspection_rules, "rule")
_ALL = sa.select(inspection_rules).order_by(inspection_rules.c.id)
_DEFAULTS = {"description": None, "scope": None, "priority": 0, "sensitive": False}


class Rules:
    """The built-in rules, and the stored ones as the engine needs them."""

    def __init__(self, runtime: Runtime) -> None:
        self._vault, self._read = runtime.vault, dict[tuple[object, ...], Rule]()
        path = runtime.conf.inspection_rules.built_in_rules
        self.built_in = _from_file(config_files.located(runtime.conf, path)) if path else []

    def in_order(self, conn: sa.Connection) -> list[Rule]:
        """The highest priority first, then the oldest."""
        rows = {(row.uuid, row.created_at, row.updated_at): row for row in conn.execute(_ALL)}
        known = self._read
        self._read = known = {key: known.get(key) or self._compiled(row) for key, row in rows.items()}
        return sorted([*self.built_in, *known.values()], key=lambda rule: -rule.priority)

    def _compiled(self, row: Row) -> Rule:
        return compiled(row.dialect, row._asdict() | logic_of(self._vault, row))


def compiled(dialect: str, fields: Mapping[str, Any]) -> Rule:
    details = {name: fields.get(name, default) for name, default in _DEFAULTS.items()}
    conditions, actions = dialects.read(dialect, fields)
    return Rule(fields.get("uuid") or str(uuid.uuid4()), **details, conditions=conditions, actions=actions)


def from_document(document: object) -> Rule:
    """In either dialect."""
    dialect = dialects.of(document) if isinstance(document, dict) else dialects.IRONIC
    model = dialects.InspectorRule if dialect == dialects.INSPECTOR else dialects.IronicRule
    checked: Any = json_input.validate(TypeAdapter(model), document, known=list(model.model_fields))
    return compiled(dialect, checked.model_dump())


def get(conn: sa.Connection, dialect: str, rule_uuid: str) -> Row:
    if (row := RECORDS.get(conn, rule_uuid)).dialect != dialect:
        raise NotFound(f"Rule {rule_uuid} is in the other dialect, under the other API.")
    return row


def logic_of(vault: Vault, row: Row) -> dict[str, Any]:
    return dict(json.loads(vault.open(row.sealed)) if row.sealed else row.shown)


def create(conn: sa.Connection, vault: Vault, dialect: str, fields: Mapping[str, Any]) -> Row:
    row = RECORDS.insert(
        conn, _columns(vault, dialect, fields) | {"uuid": fields["uuid"], "dialect": dialect}
    )
    _note(conn, row, "created")
    return row


def edit(conn: sa.Connection, vault: Vault, row: Row, fields: Mapping[str, Any]) -> Row:
    if row.sensitive and not fields["sensitive"]:
        raise Invalid("sensitive: this cannot be switched off, since that would show the rule.")
    _note(conn, row, "changed")
    return RECORDS.update(conn, row, _columns(vault, row.dialect, fields))


def delete(conn: sa.Connection, row: Row) -> None:
    RECORDS.delete(conn, row)
    _note(conn, row, "deleted")


def _columns(vault: Vault, dialect: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    rule = compiled(dialect, fields)
    logic = {"conditions": fields["conditions"] or [], "actions": fields["actions"]}
    if f'"{MASK}"' in json.dumps(logic):
        raise Invalid(f"actions: {MASK} is the mask that replies show, not the secret itself.")
    shown = dict.fromkeys(logic) if rule.sensitive else logic | {"actions": _masked(logic["actions"])}
    sealed = None if shown == logic else vault.seal(json.dumps(logic))
    return {name: getattr(rule, name) for name in _DEFAULTS} | {"shown": shown, "sealed": sealed}


def _masked(value: Any) -> Any:
    """Hide what stands beside a path that names a secret, what is under such a key, and headers."""
    if isinstance(value, list):
        beside = any(map(_is_secret_path, value))
        return [MASK if beside and not _is_secret_path(item) else _masked(item) for item in value]
    if not isinstance(value, dict):
        return value
    given = value.get("args")
    if value.get("op") == "api-call" and isinstance(given, list):
        return value | {"args": [given[0], *[MASK] * len(given[1:2]), *given[2:]]}
    if "deploy" in (value.get("op"), value.get("action")):
        return _masked_deploy(value)
    arguments = list(given.values()) if isinstance(given, dict) else given if isinstance(given, list) else []
    hidden = {"headers", *(["loop"] if any(map(_is_secret_path, arguments)) else [])}
    if any(map(_is_secret_path, value.values())):
        hidden |= {key for key, item in value.items() if key != "action" and not _is_secret_path(item)}
    return {
        key: MASK if key in hidden or SECRET_KEY.search(key) else _masked(item) for key, item in value.items()
    }


def _masked_deploy(value: dict[str, Any]) -> dict[str, Any]:
    if isinstance(given := value.get("args"), list):
        return value | {
            "args": list(_masked_deploy(dict(zip(deploys.ARGUMENTS, given, strict=False))).values())
        }
    if isinstance(given, dict):
        return value | {"args": _masked_deploy(given)}
    return {key: MASK if each and is_instance_secret(key, each) else each for key, each in value.items()}


def _is_secret_path(value: object) -> bool:
    if not isinstance(value, str):
        return False
    if (path := value.lstrip("/")).startswith("instance_info"):
        return is_instance_secret(re.split("[/.]", path)[:2][-1], None)
    return path.startswith("driver_info") and bool("{" in value or SECRET_KEY.search(value))


def _note(conn: sa.Connection, row: Row, action: str) -> None:
    events.record(conn, events.Subject("rule", row.uuid, row.description), action, f"{action.capitalize()}.")


def _from_file(path: Path) -> list[Rule]:
    documents, rules = read_yaml(path) or [], []
    if not isinstance(documents, list):
        raise SetupError(f"{path} must hold a list of rules.")
    for number, document in enumerate(documents, 1):
        try:
            json_input.check_storable(document)
            stable = {"uuid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{path.name}#{number}"))}
            rules.append(from_document(stable | document if isinstance(document, dict) else document))
        except Invalid as error:
            raise SetupError(f"{path}, rule {number}: {error.message}") from None
    return rules
