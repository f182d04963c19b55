"""Placement's manners: its checks of media types, its cache headers, and its wording of bad input.

Clients and its own suite match parts of these messages, which come from JSON Schema.
"""

import re
import typing
from collections.abc import Mapping
from email.utils import formatdate
from typing import Any

import pydantic_core
from pydantic import ValidationError

from rackwright_common.errors import Invalid, NotAcceptable, RackwrightError
from rackwright_common.http import json_input
from rackwright_common.http.call import Call
from rackwright_common.http.dialect import Arguments, Dialect
from rackwright_common.http.routes import Route, Shape
from rackwright_common.http.streams import Upload
from rackwright_common.http.versions import Version

BAD_BODY, BAD_QUERY = "JSON does not validate", "Invalid query string parameters"
_TAKES_JSON = re.compile(
    r"(^|,)\s*(application/json|application/\*|\*/\*)\s*(?!\s*;\s*q=0(\.0*)?\s*(,|$))(;|,|$)", re.I
)
_TYPES = {
    "int": "integer",
    "float": "number",
    "string": "string",
    "list": "array",
    "dict": "object",
    "model": "object",
}
# From pydantic's name for a problem to JSON Schema's keyword, and what is said of the value.
_WORDING = {
    "greater_than_equal": ("minimum", "is less than the minimum of {ge}"),
    "less_than_equal": ("maximum", "is greater than the maximum of {le}"),
    "string_too_short": ("minLength", "should be non-empty"),
    "string_too_long": ("maxLength", "is too long"),
    "string_pattern_mismatch": ("pattern", "does not match '{pattern}'"),
    **{f"{name}_type": ("type", f"is not of type '{word}'") for name, word in _TYPES.items()},
}


class UnsupportedMediaType(RackwrightError):
    status, code = 415, "unsupported_media_type"


class PlacementDialect(Dialect):
    def read(self, route: Route, call: Call, arguments: Arguments, body: bytes | Upload) -> dict[str, Any]:
        if route.method == "GET" and not _TAKES_JSON.search(call.headers.get("accept") or "*/*"):
            raise NotAcceptable("Only application/json is provided.")
        if route.body:
            require_json(call, bool(body))
        return super().read(route, call, arguments, body)

    def query(self, shape: Shape, arguments: Arguments, version: Version) -> Any:
        """A field that is not a list gets the last of its values. Any other argument gets them all."""
        fields = shape.annotation.model_fields
        single = {
            name
            for name in arguments.keys() & fields
            if typing.get_origin(fields[name].annotation) is not list
        }
        raw = {name: values[-1] if name in single else values for name, values in arguments.items()}
        return validated(shape, raw, version, BAD_QUERY)

    def body(self, shape: Shape, raw: object, version: Version) -> Any:
        return validated(shape, raw, version)

    def reply_headers(self, call: Call, method: str, length: int | None) -> Mapping[str, str]:
        if call.version < (1, 15):
            return {"Cache-Control": ""}
        return cache_headers(call) if length or method == "GET" else {}


def cache_headers(call: Call) -> dict[str, str]:
    return (
        {"Cache-Control": "no-cache", "Last-Modified": formatdate(usegmt=True)}
        if call.version >= (1, 15)
        else {}
    )


def require_json(call: Call, has_body: bool) -> None:
    kind = call.headers.get("content-type", "").partition(";")[0].strip().lower()
    if has_body and not kind:
        raise Invalid("There is a content-type header required when the request has a body.")
    if kind != "application/json":
        raise UnsupportedMediaType(
            f"The media type {kind[:80] or None} is not supported, use application/json."
        )


def read_body(call: Call, shape: Shape, raw: bytes) -> Any:
    """For a route whose version decides whether it has a body."""
    require_json(call, bool(raw))
    return validated(shape, json_input.parse(raw), call.version)


def validated(shape: Shape, raw: object, version: Version, lead: str = BAD_BODY) -> Any:
    try:
        return shape.adapter.validate_python(raw, context=version)
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
    keyword, sentence = _describe(problem)
    steps = [part for part in problem["loc"] if part != "[key]"]
    path = "".join(
        "['items']" if isinstance(part, int) else f"['properties']['{part[:80]}']" for part in steps
    )
    raise Invalid(f"{lead}: {sentence}. Failed validating '{keyword}' in schema{path}.")


def _describe(problem: pydantic_core.ErrorDetails) -> tuple[str, str]:
    kind, value, facts = problem["type"], repr(problem["input"])[:120], problem.get("ctx", {})
    if kind == "string_pattern_mismatch" and problem["loc"][-1] == "[key]":
        return "additionalProperties", f"{value} does not match any of the regexes: '{facts['pattern']}'"
    if kind == "missing":
        return "required", f"'{problem['loc'][-1]}' is a required property"
    if kind in ("too_short", "too_long"):
        unit = "Items" if facts["field_type"] == "List" else "Properties"
        return (
            (f"min{unit}", f"{value} should be non-empty")
            if kind == "too_short"
            else (f"max{unit}", f"{value} is too long")
        )
    if kind in _WORDING:
        return _WORDING[kind][0], f"{value} {_WORDING[kind][1].format(**facts)}"
    return kind, facts.get("text", problem["msg"])
