"""The Flask application of one API: version, caller, policy and input are settled before a handler runs."""

import json
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import flask
from pydantic import BaseModel
from werkzeug import exceptions as routing_errors

from rackwright_common import errors
from rackwright_common.auth import host_access, noauth, secret_values, tokens
from rackwright_common.auth.caller import NOBODY, Caller
from rackwright_common.auth.policy import Policy
from rackwright_common.auth.rules import Rule
from rackwright_common.db.database import TRANSIENT_ERRORS, describe
from rackwright_common.http import json_input, versions
from rackwright_common.http.api import Api
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Held, Reply, Route, Shape
from rackwright_common.logs import caused_by, current_cause, new_request_id
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)

EXCHANGE = "rackwright.exchange"
_UNVERSIONED = versions.Version(1, 0)


@dataclass
class Exchange:
    """What the gateway and the application tell each other about a request, through its ASGI scope."""

    body: bytes = b""
    refusal: errors.RackwrightError | None = None  # Why the gateway did not read the body.
    held: Held[Any] | None = None


class ApiApp(flask.Flask):
    def __init__(self, api: Api, runtime: Runtime, policy: Policy) -> None:
        super().__init__(api.service_type, static_folder=None, root_path="/")
        self._api, self._runtime, self._policy = api, runtime, policy
        self.url_map.strict_slashes = self.url_map.merge_slashes = False
        self._routes = {str(number): route for number, route in enumerate(api.routes)}
        for endpoint, route in self._routes.items():
            self.add_url_rule(route.path, endpoint, methods=[route.method], provide_automatic_options=False)

    def route_for(self, method: str, path: str) -> Route | None:
        try:
            return self._routes[self.url_map.bind("").match(path, method)[0]]
        except routing_errors.HTTPException:
            return None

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
        route = self._matched(request)
        caller = NOBODY
        if isinstance(route.rule, Rule):
            caller = self._identify(headers)
            current_cause().actor = f"host:{caller.name}"[:255] if caller.host_uuid else caller.name
            self._policy.require(caller, route.rule)
        if exchange.refusal:
            raise exchange.refusal
        if route.since and version < route.since.version:
            raise self._api.too_new(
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
        inputs = dict(request.view_args or {})
        if route.query:
            inputs["query"] = self._checked(route.query, call.arguments, version)
        elif call.arguments:
            raise errors.Invalid(f"{next(iter(call.arguments))[:80]}: this route takes no query arguments.")
        if route.body and route.body.annotation is bytes:
            inputs["body"] = exchange.body
        elif route.body:
            inputs["body"] = self._checked(route.body, json_input.parse(exchange.body), version)
        result = route.handler(call, **inputs)
        if isinstance(result, Held):
            exchange.held = result
            return _json("", route.status)
        return _render(result, route.status, version)

    def _matched(self, request: flask.Request) -> Route:
        where = (request.script_root + request.path)[:200]
        if isinstance(problem := request.routing_exception, routing_errors.MethodNotAllowed):
            allowed = ", ".join(sorted(problem.valid_methods or ()))
            raise errors.MethodNotAllowed(f"{where} takes only {allowed}.", headers={"Allow": allowed})
        if request.url_rule is None or "\0" in request.path:
            raise errors.NotFound(
                f"The {self._api.title} API does not support {request.method} {where}. "
                f"{request.script_root}/openapi.json lists its routes.",
                code="no_route",
            )
        return self._routes[request.url_rule.endpoint]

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


def _is_host(headers: Mapping[str, str]) -> bool:
    return headers.get("x-auth-token", "").startswith(secret_values.HOST_CREDENTIAL)


def _arguments(request: flask.Request) -> dict[str, str]:
    for name, values in request.args.lists():
        if len(set(values)) > 1:
            raise errors.Invalid(f"{name[:80]}: this is given more than once.")
        if "\0" in values[0]:
            raise errors.Invalid(f"{name[:80]}: text must not hold a NUL character.")
    return request.args.to_dict()


def _render(result: object, status: int, version: versions.Version) -> flask.Response:
    if result is None:
        response = flask.Response(status=status)
        del response.headers["Content-Type"]
        return response
    if isinstance(result, BaseModel):
        result = Reply(result)
    if not isinstance(result, Reply):
        return _json(json.dumps(result), status)
    model: type = type(result.body)
    hidden = _union(versions.hidden_fields(model, version), result.exclude)
    return _json(result.body.model_dump_json(exclude=hidden or None), status, result.headers)


def _union(first: Any, second: Any) -> Any:
    if first is True or second is True:
        return True
    return {key: _union(first.get(key, {}), second.get(key, {})) for key in {*first, *second}}


def _json(text: str, status: int, headers: Mapping[str, str] | None = None) -> flask.Response:
    safe = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return flask.Response(text, status, safe | dict(headers or {}), content_type="application/json")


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
