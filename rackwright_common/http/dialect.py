"""How a route's query and body are read. An API whose protocol has manners of its own subclasses this."""

from collections.abc import Mapping
from typing import Any

from rackwright_common.errors import Invalid, RackwrightError
from rackwright_common.http import json_input, versions
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Route, Shape
from rackwright_common.http.streams import Upload

Arguments = Mapping[str, list[str]]


class Dialect:
    def __init__(self, too_new: type[RackwrightError]) -> None:
        self._too_new = too_new

    def read(self, route: Route, call: Call, arguments: Arguments, body: bytes | Upload) -> dict[str, Any]:
        """The handler's `query` and `body`, where it takes them."""
        inputs = {}
        if route.query:
            inputs["query"] = self.query(route.query, arguments, call.version)
        elif arguments:
            raise Invalid(f"{next(iter(arguments))[:80]}: this route takes no query arguments.")
        if route.body and isinstance(body, bytes):
            omitted = not body and route.body.is_optional
            inputs["body"] = None if omitted else self.body(route.body, json_input.parse(body), call.version)
        elif "body" in route.hints:
            inputs["body"] = body
        return inputs

    def query(self, shape: Shape, arguments: Arguments, version: versions.Version) -> Any:
        for name, values in arguments.items():
            if len(set(values)) > 1:
                raise Invalid(f"{name[:80]}: this is given more than once.")
        return self.body(shape, {name: values[0] for name, values in arguments.items()}, version)

    def body(self, shape: Shape, raw: object, version: versions.Version) -> Any:
        value = json_input.validate(shape.adapter, raw, known=shape.names)
        if found := versions.too_new(value, version):
            raise self._too_new(f"{found[0]}: this needs version {found[1]}; the request has {version}.")
        return value

    def reply_headers(self, call: Call, method: str, length: int | None) -> Mapping[str, str]:
        """For a reply that is not a refusal. An empty value removes the header."""
        return {}
