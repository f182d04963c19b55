"""The Flask application of one API: version, caller, policy and input are settled before a handler runs."""

import functools
import json
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import flask
import pydantic_core
from pydantic import BaseModel
from werkzeug import exceptions as routing_errors
from werkzeug import routing

from rackwright_common import errors
from rackwright_common.auth import host_access, noauth, secret_values, tokens
from rackwright_common.auth.caller import NOBODY, Caller
from rackwright_common.auth.policy import Policy
from rackwright_common.auth.rules import Rule
from rackwright_common.db.database import TRANSIENT_ERRORS, describe
from rackwright_common.http import json_input, versions
from rackwright_common.http.api import Api
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Held, Plain, Reply, Route, Shape
from rackwright_common.http.streams import Download, Upload
from rackwright_common.logs import caused_by, current_cause, new_request_id
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)

EXCHANGE = "rackwright.exchange"
_UNVERSIONED = versions.Version(1, 0)
_SAFE = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


@dataclass
class Exchange:
    """What the gateway and the application tell each other about a request, through its ASGI scope."""

    body: bytes | Upload = b""
    refusal: errors.RackwrightError | None = None  # Why the gateway did not read the body.
    held: Held[Any] | None = None
    file: BinaryIO | None = None


class ApiApp(flask.Flask):
    def __init__(self, api: Api, runtime: Runtime, policy: Policy) -> None:
        super().__init__(api.service_type, static_folder=None, root_path="/")
        self._api, self._runtime, self._policy = api, runtime, policy
        self._routes = api.routes
        self._matcher = _matcher(tuple((route.method, route.path) for route in api.routes))

    def route_for(self, method: str, path: str) -> Route | None:
        try:
            return self._routes[self._match(method, path)[0]]
        except routing_errors.HTTPException:
            return None

    def _match(self, method: str, path: str) -> tuple[int, Mapping[str, Any]]:
        try:
            return self._matcher.match(path, method)
        except routing_errors.NotFound:
            return self._matcher.match(self._api.implied_root + path, method)

    def dispatch_request(self) -> flask.Response:
        request, started = flask.request, time.perf_counter()
        headers = {name.lower(): value for name, value in request.headers}
        microversions, version = self._api.microversions, None
        with caused_by(new_request_id()) as cause:
            try:
                version = microversions.negotiate(headers) if microversions else _UNVERSIONED
                response = self._serve(request, headers, version)
            except Exception as error:
                refusal = _as_refusal(error)
                response = _json(json.dumps(self._api.error_shape(refusal)), refusal.status, refusal.headers)
            response.headers["X-OpenStack-Request-Id"] = cause.request_id or ""
            if microversions:
                response.headers.update(microversions.reply_headers(version))
            routine = response.status_code < 400 and (request.path == "/healthz" or _is_host(headers))
            LOG.log(
                logging.DEBUG if routine else logging.INFO,
                "%s %s %.300s %d %.1f ms",
                request.remote_addr,
                request.method,
                request.script_root + request.path,
                response.status_code,
                (time.perf_counter() - started) * 1000,
            )
        return response

    def _serve(
        self, request: flask.Request, headers: dict[str, str], version: versions.Version
    ) -> flask.Response:
        exchange: Exchange = request.environ["asgi.scope"][EXCHANGE]
        if noauth.is_on(self._runtime.conf):
            noauth.refuse_strangers(headers)
        route, inputs = self._matched(request, version)
        caller = NOBODY
        if isinstance(route.rule, Rule):
            caller = self._identify(headers)
            current_cause().actor = f"host:{caller.name}"[:255] if caller.host_uuid else caller.name
            self._policy.require(caller, route.rule)
        if exchange.refusal:
            raise exchange.refusal
        if route.since and version < route.since.version:
            raise (route.too_old or self._api.too_new)(
                f"This route needs version {route.since.version}; the request has {version}."
            )
        call = Call(
            self._runtime,
            self._policy,
            caller,
            version,
            origin=f"{request.scheme}://{request.host}",
            prefix=request.script_root,
            path=request.path,
            arguments=_arguments(request),
            headers=headers,
            address=request.remote_addr or "",
        )
        if route.query:
            inputs["query"] = self._checked(route.query, call.arguments, version)
        elif call.arguments:
            raise errors.Invalid(f"{next(iter(call.arguments))[:80]}: this route takes no query arguments.")
        if route.body and isinstance(exchange.body, bytes):
            omitted = not exchange.body and route.body.is_optional
            inputs["body"] = (
                None if omitted else self._checked(route.body, json_input.parse(exchange.body), version)
            )
        elif "body" in route.hints:
            inputs["body"] = exchange.body
        return _render(route.handler(call, **inputs), route.status, version, exchange)

    def _matched(self, request: flask.Request, version: versions.Version) -> tuple[Route, dict[str, Any]]:
        path, where = request.path, (request.script_root + request.path)[:200]
        if (until := self._api.json_suffix_below) and version < until and path != "/openapi.json":
            path = path.removesuffix(".json")
        try:
            endpoint, arguments = self._match(request.method, path)
            if "\0" not in path:
                return self._routes[endpoint], dict(arguments)
        except routing_errors.MethodNotAllowed as problem:
            allowed = ", ".join(sorted(problem.valid_methods or ()))
            raise errors.MethodNotAllowed(
                f"{request.method} is not supported: {where} takes only {allowed}.",
                headers={"Allow": allowed},
            ) from None
        except routing_errors.HTTPException:
            pass
        raise errors.NotFound(
            f"{request.method} {where} is not supported by the {self._api.title} API. "
            f"{request.script_root}/openapi.json lists its routes.",
            code="no_route",
        )

    def _identify(self, headers: Mapping[str, str]) -> Caller:
        if not (secret := headers.get("x-auth-token")):
            raise errors.Unauthorized("Sign in at the portal, and send the token as X-Auth-Token.")
        if noauth.is_on(self._runtime.conf):
            return noauth.believe(secret, headers)
        with self._runtime.db.read() as conn:
            if _is_host(headers):
                if caller := host_access.holder(conn, secret):
                    return caller
                raise errors.Unauthorized("This host's credential is unknown or was revoked.")
            if token := tokens.find(conn, secret):
                return token.caller
        raise errors.Unauthorized("The token is unknown, expired or revoked. Sign in again.")

    def _checked(self, shape: Shape, raw: object, version: versions.Version) -> Any:
        value = json_input.validate(shape.adapter, raw, known=shape.names)
        if self._api.microversions and (found := versions.too_new(value, version)):
            raise self._api.too_new(f"{found[0]}: this needs version {found[1]}; the request has {version}.")
        return value


@functools.cache
def _matcher(routes: tuple[tuple[str, str], ...]) -> routing.MapAdapter:
    """It gives a route's index. Compiling the paths is slow, and one API may be mounted twice."""
    rules = [
        routing.Rule(path, endpoint=index, methods=[method]) for index, (method, path) in enumerate(routes)
    ]
    return routing.Map(rules, strict_slashes=False, merge_slashes=False).bind("")


def _is_host(headers: Mapping[str, str]) -> bool:
    return headers.get("x-auth-token", "").startswith(secret_values.HOST_CREDENTIAL)


def _arguments(request: flask.Request) -> dict[str, str]:
    for name, values in request.args.lists():
        if len(set(values)) > 1:
            raise errors.Invalid(f"{name[:80]}: this is given more than once.")
        if "\0" in values[0]:
            raise errors.Invalid(f"{name[:80]}: text must not hold a NUL character.")
    return request.args.to_dict()


def _render(result: object, status: int, version: versions.Version, exchange: Exchange) -> flask.Response:
    if isinstance(result, Held):
        exchange.held = result
        return _json("", status)
    if isinstance(result, Download):
        content = result.content
        if not isinstance(content, bytes):
            exchange.file = content
            content = b""
        return flask.Response(content, status, _SAFE | dict(result.headers), content_type=result.content_type)
    if isinstance(result, Plain):
        return _json(
            pydantic_core.to_json(result.body, inf_nan_mode="null"), result.status or status, result.headers
        )
    if result is None:
        response = flask.Response(status=status)
        del response.headers["Content-Type"]
        return response
    if isinstance(result, BaseModel):
        result = Reply(result)
    if not isinstance(result, Reply):
        return _json(pydantic_core.to_json(result), status)
    model: type = type(result.body)
    hidden = _union(versions.hidden_fields(model, version), result.exclude)
    return _json(result.body.model_dump_json(exclude=hidden or None), status, result.headers)


def _union(first: Any, second: Any) -> Any:
    if first is True or second is True:
        return True
    return {key: _union(first.get(key, {}), second.get(key, {})) for key in {*first, *second}}


def _json(text: str | bytes, status: int, headers: Mapping[str, str] | None = None) -> flask.Response:
    return flask.Response(text, status, _SAFE | dict(headers or {}), content_type="application/json")


def _as_refusal(error: Exception) -> errors.RackwrightError:
    if isinstance(error, errors.RackwrightError):
        return error
    if isinstance(error, TRANSIENT_ERRORS):
        LOG.error("The database failed: %s", describe(error))
        return errors.Unavailable("The database is unavailable. Try again.", headers={"Retry-After": "2"})
    LOG.error("A request failed.", exc_info=error)
    return errors.RackwrightError(
        f"An internal error occurred. The log has it under {current_cause().request_id}."
    )
