"""The Flask application of one API: version, caller, policy and input are settled before a handler runs."""

import functools
import html
import json
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import flask
import pydantic_core
from pydantic import BaseModel
from werkzeug import exceptions as routing_errors
from werkzeug import routing

from rackwright_common import errors, metrics
from rackwright_common.auth import identifying, noauth
from rackwright_common.auth.caller import NOBODY, Caller
from rackwright_common.auth.policy import Policy
from rackwright_common.auth.rules import Rule
from rackwright_common.db import faults
from rackwright_common.http import origins, refusals, versions
from rackwright_common.http.api import Api
from rackwright_common.http.call import Call
from rackwright_common.http.dialect import Dialect
from rackwright_common.http.proxies import Client, Proxies
from rackwright_common.http.routes import Empty, Held, Plain, Rendered, Reply, Route
from rackwright_common.http.streams import Download, Upload
from rackwright_common.logs import caused_by, current_cause, new_request_id
from rackwright_common.remote import is_loopback
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)

EXCHANGE = "rackwright.exchange"
_ERROR_TYPES = ("application/json", "text/html")
_PROBES = ("/healthz", "/readyz", "/metrics")
_UNVERSIONED = versions.Version(1, 0)
_SAFE = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


@dataclass
class Exchange:
    """What the gateway and the application tell each other about a request, through its ASGI scope."""

    body: bytes | Upload = b""
    refusal: errors.RackwrightError | None = None  # Why the gateway did not read the body.
    held: Held[Any] | None = None
    file: BinaryIO | None = None
    route: Route | None = None


class ApiApp(flask.Flask):
    def __init__(self, api: Api, runtime: Runtime, policy: Policy) -> None:
        super().__init__(api.service_type, static_folder=None, root_path="/")
        self._api, self._runtime, self._policy = api, runtime, policy
        self._routes, self._proxies = api.routes, Proxies(runtime.conf)
        self._metrics = runtime.part(metrics.Metrics)
        self._dialects = {False: api.dialect(api.too_new), True: Dialect(api.too_new)}
        self._matcher = _matcher(tuple((route.method, route.path) for route in api.routes))

    def create_url_adapter(self, request: flask.Request | None) -> None:
        """Flask's own routing would always fail, and its traceback would keep the reply in memory."""

    def route_for(self, method: str, path: str) -> Route | None:
        """Before the version is known, so a suffix that the API has at any version is allowed."""
        for each in (path, path.removesuffix(".json")) if self._api.json_suffix_below else (path,):
            with suppress(routing_errors.HTTPException):
                return self._routes[self._match(method, each)[0]]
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
        exchange: Exchange = request.environ["asgi.scope"][EXCHANGE]
        client = Client(request.remote_addr or "", request.scheme, request.host)
        permission = origins.permission(self._runtime.conf, headers)
        if permission and request.method == "OPTIONS":
            return flask.Response(status=204, headers=permission)
        with caused_by(new_request_id()) as cause:
            try:
                client = self._proxies.client(client, headers)
                version = microversions.negotiate(headers) if microversions else _UNVERSIONED
                response = faults.retried(functools.partial(self._serve, exchange, client, headers, version))
            except Exception as error:
                response = self._refuse(refusals.of(error), request)
            response.headers["X-OpenStack-Request-Id"] = cause.request_id or ""
            response.headers.update(permission)
            if microversions:
                response.headers.update(microversions.reply_headers(version))
            is_routine = request.path in _PROBES or identifying.is_host(headers)
            self._record(exchange.route, client, response.status_code, started, is_routine=is_routine)
        return response

    def _record(
        self, route: Route | None, client: Client, status: int, began: float, *, is_routine: bool
    ) -> None:
        request, seconds = flask.request, time.perf_counter() - began
        known = (route.method, route.path) if route else ("", "")
        self._metrics.count_request(self._api.service_type, *known, status, seconds)
        if LOG.isEnabledFor(level := logging.DEBUG if is_routine and status < 400 else logging.INFO):
            fields = {
                "address": client.address,
                "method": request.method,
                "path": (request.script_root + request.path)[:300],
                "status": status,
                "ms": round(seconds * 1000, 1),
            }
            LOG.log(level, "%s %s %s %d %.1f ms", *fields.values(), extra={"fields": fields})

    def _refuse(self, refusal: errors.RackwrightError, request: flask.Request) -> flask.Response:
        text = json.dumps(self._api.error_shape(refusal))
        if self._api.html_errors and request.accept_mimetypes.best_match(_ERROR_TYPES) == "text/html":
            page = f"<!doctype html><title>{refusal.status}</title><pre>{html.escape(text, False)}</pre>"
            return flask.Response(page, refusal.status, _SAFE | refusal.headers, mimetype="text/html")
        return _json(text, refusal.status, refusal.headers)

    def _serve(
        self, exchange: Exchange, client: Client, headers: dict[str, str], version: versions.Version
    ) -> flask.Response:
        request = flask.request
        if noauth.is_on(self._runtime.conf):
            noauth.refuse_strangers(headers)
        route, inputs = self._matched(request, version)
        exchange.route = route
        if client.scheme == "http" and (isinstance(route.rule, Rule) or route.rule.takes_secrets):
            self._refuse_plain_from_afar(client)
        caller = NOBODY
        if isinstance(route.rule, Rule):
            caller = self._identify(route, headers)
            current_cause().actor = f"host:{caller.name}"[:255] if caller.host_uuid else caller.name
            self._policy.require(caller, route.rule)
        if exchange.refusal:
            raise exchange.refusal
        if route.since and version < route.since.version:
            raise (route.too_old or self._api.too_new)(
                f"This route needs version {route.since.version}; the request has {version}."
            )
        arguments = _arguments(request)
        call = Call(
            self._runtime,
            self._policy,
            caller,
            version,
            origin=client.origin,
            prefix=request.script_root,
            path=request.path,
            arguments={name: values[-1] for name, values in arguments.items()},
            headers=headers,
            address=client.address,
        )
        dialect = self._dialects[route.native]
        inputs |= dialect.read(route, call, arguments, exchange.body)
        response = _render(route.handler(call, **inputs), route.status, version, exchange)
        for name, value in dialect.reply_headers(call, request.method, response.content_length).items():
            response.headers.setlist(name, [value] if value else [])
        return response

    def _refuse_plain_from_afar(self, client: Client) -> None:
        if not (is_loopback(client.address) or self._runtime.conf.ssl.allow_plain_http):
            raise errors.Forbidden(
                f"From another machine this needs TLS. Use https://{client.host}, which is the same port, "
                "or set [ssl] allow_plain_http on the server.",
                code="tls_required",
            )

    def _matched(self, request: flask.Request, version: versions.Version) -> tuple[Route, dict[str, Any]]:
        path, where = request.path, (request.script_root + request.path)[:200]
        if (until := self._api.json_suffix_below) and version < until and path != "/openapi.json":
            path = path.removesuffix(".json")
        try:
            endpoint, arguments = self._match(request.method, path)
            if "\0" not in path:
                return self._routes[endpoint], dict(arguments)
        except routing_errors.MethodNotAllowed as problem:
            allowed = ", ".join(sorted(set(problem.valid_methods or ()) - {"HEAD"}))
            raise errors.MethodNotAllowed(
                f"{request.method} is not supported: {where} takes only {allowed}.",
                code="no_method",
                details={"method": request.method},
                headers={"Allow": allowed},
            ) from None
        except routing_errors.HTTPException:
            pass
        raise errors.NotFound(
            f"{request.method} {where} is not supported by the {self._api.title} API. "
            f"{request.script_root}/openapi.json lists its routes.",
            code="no_route",
        )

    def _identify(self, route: Route, headers: Mapping[str, str]) -> Caller:
        if route.rule is metrics.READ and (scraper := identifying.scraper(self._runtime, headers)):
            return scraper
        return identifying.caller(self._runtime, headers, f"{route.method} {flask.request.path}")


@functools.cache
def _matcher(routes: tuple[tuple[str, str], ...]) -> routing.MapAdapter:
    """It gives a route's index. Compiling the paths is slow, and one API may be mounted twice."""
    rules = [
        routing.Rule(path, endpoint=index, methods=[method]) for index, (method, path) in enumerate(routes)
    ]
    return routing.Map(rules, strict_slashes=False, merge_slashes=False).bind("")


def _arguments(request: flask.Request) -> dict[str, list[str]]:
    arguments = request.args.to_dict(flat=False) if request.query_string else {}
    for name, values in arguments.items():
        if any("\0" in value for value in values):
            raise errors.Invalid(f"{name[:80]}: text must not hold a NUL character.")
    return arguments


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
    if result is None:
        result = Empty()
    if isinstance(result, Empty):
        response = flask.Response(status=result.status or status, headers=dict(result.headers))
        del response.headers["Content-Type"]
        return response
    if isinstance(result, Plain):
        text = pydantic_core.to_json(result.body, inf_nan_mode="null")
        return _json(text, result.status or status, result.headers)
    if isinstance(result, Rendered):
        return _json(result.text, status)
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
