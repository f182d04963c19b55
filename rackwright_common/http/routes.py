"""Typed routes. A handler's annotations say what it takes and returns, and become its OpenAPI entry.

@routes.post("/v1/things/<ident>", RULE, status=201)
def create(call: Call, ident: str, query: Options, body: NewThing) -> Thing: ...
"""

import functools
import typing
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from pydantic import BaseModel, TypeAdapter

from rackwright_common.auth.rules import Open, Rule
from rackwright_common.errors import RackwrightError
from rackwright_common.http.json_input import field_names
from rackwright_common.http.streams import Download, Upload
from rackwright_common.http.versions import Since

Handler = TypeVar("Handler", bound=Callable[..., Any])
Model = TypeVar("Model", bound=BaseModel)

DEFAULT_BODY_LIMIT = 256 * 1024
LARGE_BODY_LIMIT = 16 * 1024 * 1024


@dataclass(frozen=True)
class Reply(Generic[Model]):
    """A model, with headers to add or fields to leave out (in the form of pydantic's `exclude`)."""

    body: Model
    headers: Mapping[str, str] = field(default_factory=dict)
    exclude: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Plain(Generic[Model]):
    """Plain values in the shape of a model, for replies that are too long to build from models."""

    body: Mapping[str, Any]
    headers: Mapping[str, str] = field(default_factory=dict)
    status: int | None = None  # In place of the route's.


@dataclass(frozen=True)
class Rendered(Generic[Model]):
    """JSON text in the shape of a model."""

    text: str


@dataclass(frozen=True)
class Empty:
    """No body, but headers or a status of its own."""

    headers: Mapping[str, str] = field(default_factory=dict)
    status: int | None = None


@dataclass(frozen=True)
class Held(Generic[Model]):
    """A long poll's reply. It waits on the event loop, holding no thread, and then calls `answer`."""

    until: Callable[[], Awaitable[object]]
    timeout: float
    answer: Callable[[], Model]


@dataclass(frozen=True)
class Shape:
    """A type from a handler's signature, ready to check values."""

    annotation: Any

    @functools.cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    @property
    def is_optional(self) -> bool:
        return type(None) in typing.get_args(self.annotation)

    @functools.cached_property
    def names(self) -> list[str]:
        return field_names(self.annotation)


@dataclass(frozen=True, eq=False)
class Route:
    method: str
    path: str
    rule: Rule | Open
    handler: Callable[..., Any]
    status: int = 200
    since: Since | None = None
    too_old: type[RackwrightError] | None = None  # Below `since`, where it is not the API's usual error.
    slow: bool = False  # It waits on something outside, so it gets threads that other routes do not need.
    native: bool = False  # It is our own, so it does not follow its API's dialect.
    body_limit: int = DEFAULT_BODY_LIMIT
    also: tuple[Rule, ...] = ()  # Rules that the handler consults itself.

    @functools.cached_property
    def hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self.handler, include_extras=True)

    @functools.cached_property
    def body(self) -> Shape | None:
        """None if the handler takes none, or takes it unparsed, as `bytes` or an `Upload`."""
        annotation = self.hints.get("body")
        return None if annotation in (None, bytes, Upload) else Shape(annotation)

    @property
    def streams(self) -> bool:
        return self.hints.get("body") is Upload

    @functools.cached_property
    def query(self) -> Shape | None:
        return Shape(self.hints["query"]) if "query" in self.hints else None

    @functools.cached_property
    def result(self) -> Shape | None:
        annotation = self.hints["return"]
        if Empty in (choices := typing.get_args(annotation)):
            annotation = choices[0]
        if typing.get_origin(annotation) in (Reply, Plain, Rendered, Held):
            annotation = typing.get_args(annotation)[0]
        return None if annotation in (type(None), Download, Empty) else Shape(annotation)


class _Options(TypedDict, total=False):
    status: int
    since: Since
    too_old: type[RackwrightError]
    slow: bool
    native: bool
    body_limit: int
    also: tuple[Rule, ...]


class Routes(list[Route]):
    """The routes of one resource. None can be declared without saying who may call it."""

    def __init__(self, **shared: Unpack[_Options]) -> None:
        super().__init__()
        self._shared = shared

    def get(self, path: str, rule: Rule | Open, **options: Unpack[_Options]) -> Callable[[Handler], Handler]:
        return self._adder("GET", path, rule, options)

    def post(self, path: str, rule: Rule | Open, **options: Unpack[_Options]) -> Callable[[Handler], Handler]:
        return self._adder("POST", path, rule, options)

    def put(self, path: str, rule: Rule | Open, **options: Unpack[_Options]) -> Callable[[Handler], Handler]:
        return self._adder("PUT", path, rule, options)

    def patch(
        self, path: str, rule: Rule | Open, **options: Unpack[_Options]
    ) -> Callable[[Handler], Handler]:
        return self._adder("PATCH", path, rule, options)

    def delete(
        self, path: str, rule: Rule | Open, **options: Unpack[_Options]
    ) -> Callable[[Handler], Handler]:
        return self._adder("DELETE", path, rule, options)

    def _adder(
        self, method: str, path: str, rule: Rule | Open, options: _Options
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(Route(method, path, rule, handler, **self._shared | options))
            return handler

        return add
