"""The routes that agents use stay as each release's agents know them."""

import json
from pathlib import Path

import pytest

from rackwright import assembly
from rackwright_common import VERSION
from rackwright_common.auth.rules import HOST
from rackwright_common.http import openapi

FOLDER = Path(__file__).parents[1] / "data/agent_routes"


def fields(schema, named, path="", seen=()):
    """Each with whether it is required."""
    if reference := schema.get("$ref", "").rpartition("/")[2]:
        if reference not in seen:
            yield from fields(named[reference], named, path, (*seen, reference))
        return
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}/{name}", name in schema.get("required", ())
        yield from fields(inner, named, f"{path}/{name}", seen)
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from fields(inner, named, path, seen)


def contract():
    """For each route: the fields that it takes, needs and gives."""
    apis = {prefix: api for prefix, api in assembly.mounts(None).items() if prefix}
    rules = {rule.name for rule in assembly.RULES if rule.default == HOST}
    document, found = openapi.document("", apis), {}

    def of(part):
        schema = part.get("content", {}).get("application/json", {}).get("schema", {})
        return dict(fields(schema, document["components"]["schemas"]))

    for path, operations in document["paths"].items():
        for method, each in operations.items():
            if each.get("x-policy-rule") in rules or path.endswith("/hosts/join"):
                taken, given = of(each.get("requestBody", {})), of(next(iter(each["responses"].values())))
                needs = [name for name, is_required in taken.items() if is_required]
                parts = {"takes": taken, "needs": needs, "gives": given}
                found[f"{method.upper()} {path}"] = {name: " ".join(names) for name, names in parts.items()}
    return found


def test_this_versions_contract_is_stored(tmp_path):
    (tmp_path / f"{VERSION}.json").write_text(json.dumps(contract(), indent=1) + "\n")
    assert (FOLDER / f"{VERSION}.json").exists(), f"Copy it from {tmp_path}."


@pytest.mark.parametrize("stored", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_no_route_needs_more_or_takes_or_gives_less(stored):
    now = contract()
    for route, was in json.loads(stored.read_text()).items():
        then, today = ({name: set(text.split()) for name, text in each.items()} for each in (was, now[route]))
        assert (then["takes"] - today["takes"], then["gives"] - today["gives"]) == (set(), set()), route
        demanded = today["needs"] - then["needs"]  # Those inside a new, optional field do not count.
        assert {name for name in demanded if name.rpartition("/")[0] in {"", *then["takes"]}} == set(), route
