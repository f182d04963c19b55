"""OpenAPI documents, made from the routes' own annotations."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from rackwright_common import VERSION
from rackwright_common.auth.rules import Rule
from rackwright_common.errors import Invalid
from rackwright_common.http.api import Api
from rackwright_common.http.routes import Route
from rackwright_common.http.versions import HEADER

_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
_REFERENCE = "#/components/schemas/{model}"
_Schemas = Mapping[tuple[Route, JsonSchemaMode], dict[str, Any]]


def document(title: str, apis: Mapping[str, Api]) -> dict[str, Any]:
    """Describe the APIs that are mounted at the given prefixes."""
    shapes: list[tuple[Route, JsonSchemaMode, TypeAdapter[Any]]] = []
    for route in (route for api in apis.values() for route in api.routes):
        if route.body:
            shapes.append((route, "validation", route.body.adapter))
        if route.result:
            shapes.append((route, "serialization", route.result.adapter))
    schemas, definitions = TypeAdapter.json_schemas(shapes, ref_template=_REFERENCE)
    paths: dict[str, dict[str, Any]] = {}
    for prefix, api in apis.items():
        for route in api.routes:
            path = prefix + _PARAMETER.sub(r"{\1}", route.path)
            paths.setdefault(path, {})[route.method.lower()] = _operation(api, route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": VERSION},
        "paths": paths,
        "components": {
            "schemas": definitions.get("$defs", {}),
            "securitySchemes": {"token": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}},
        },
    }


def _operation(api: Api, route: Route, schemas: _Schemas) -> dict[str, Any]:
    success: dict[str, Any] = {"description": HTTPStatus(route.status).phrase}
    if route.result:
        success["content"] = _json(schemas[route, "serialization"])
    example = api.error_shape(Invalid("name: this field is required."))
    refusal = {
        "description": "A refusal, with its reason.",
        "content": _json({"type": "object", "examples": [example]}),
    }
    operation: dict[str, Any] = {
        "tags": [api.title],
        "summary": route.handler.__name__.replace("_", " ").capitalize(),
        "parameters": _parameters(api, route),
        "responses": {str(route.status): success, "default": refusal},
        "security": [],
    }
    if isinstance(route.rule, Rule):
        operation |= {"security": [{"token": []}], "x-policy-rule": route.rule.name}
    if route.since:
        operation["x-since-version"] = str(route.since.version)
    if route.streams:
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": {}}}
    elif "body" in route.hints:
        schema = schemas.get((route, "validation"), {"type": "object"})
        operation["requestBody"] = {
            "required": True,
            "content": _json(schema),
            "x-max-bytes": route.body_limit,
        }
    return operation


def _parameters(api: Api, route: Route) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in _PARAMETER.findall(route.path)
    ]
    if route.query:
        query = route.query.adapter.json_schema()
        enums = query.get("$defs", {})
        parameters += [
            {
                "name": name,
                "in": "query",
                "required": name in query.get("required", ()),
                "schema": _inlined(schema, enums),
            }
            for name, schema in query["properties"].items()
        ]
    if versions := api.microversions:
        schema = {"type": "string", "examples": [f"{versions.service} {versions.highest}"]}
        about = f"From {versions.lowest} to {versions.highest}. The schemas show the highest."
        parameters.append({"name": HEADER, "in": "header", "description": about, "schema": schema})
    return parameters


def _inlined(schema: Any, definitions: Mapping[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return definitions[schema["$ref"].rpartition("/")[2]]
    return {key: _inlined(value, definitions) for key, value in schema.items()}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
