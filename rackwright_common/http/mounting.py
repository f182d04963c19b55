"""Mounting APIs on a gateway, each with the routes that all have: probes, metrics and /openapi.json."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from rackwright_common import metrics
from rackwright_common.auth.policy import Policy
from rackwright_common.auth.rules import DISCOVERY, Open
from rackwright_common.db import schema
from rackwright_common.errors import Unavailable
from rackwright_common.http import openapi
from rackwright_common.http.api import Api
from rackwright_common.http.app import ApiApp
from rackwright_common.http.call import Call
from rackwright_common.http.gateway import Gateway
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Routes
from rackwright_common.http.streams import Download
from rackwright_common.runtime import Runtime

_PROBE = Open("Load balancers and service managers ask without a token.")


class Health(Output):
    status: str


def with_common_routes(apis: Mapping[str, Api]) -> dict[str, Api]:
    """Where APIs share a port, the document at the root describes them all."""
    prefixed = {prefix: api for prefix, api in apis.items() if prefix}
    completed = {}
    for prefix, api in apis.items():
        whole_port = prefixed and not prefix
        common = _common_routes(*(("Rackwright", prefixed) if whole_port else (api.title, {"": api})))
        completed[prefix] = dataclasses.replace(api, routes=[*api.routes, *common])
    return completed


def mount(apis: Mapping[str, Api], runtime: Runtime, policy: Policy) -> Gateway:
    apps = {prefix: ApiApp(api, runtime, policy) for prefix, api in with_common_routes(apis).items()}
    return Gateway(apps, runtime.conf)


def _common_routes(title: str, described: Mapping[str, Api]) -> Routes:
    routes = Routes(native=True)
    document = functools.cache(lambda: openapi.document(title, described))

    @routes.get("/healthz", _PROBE)
    def show_health(call: Call) -> Health:
        with call.db.read() as conn:
            conn.execute(sa.select(1))
        return Health(status="ok")

    @routes.get("/readyz", _PROBE)
    def show_readiness(call: Call) -> Health:
        """A broker that is away does not count: requests are still taken, and wait in the database."""
        with call.db.read() as conn:
            found = schema.stamped(conn)
        if found != (own := schema.revisions()[-1]):
            raise Unavailable(f"The database has schema {found}, and this process is for {own}. Upgrade it.")
        return Health(status="ready")

    @routes.get("/metrics", metrics.READ)
    def show_metrics(call: Call) -> Download:
        return Download(call.runtime.part(metrics.Metrics).page(), metrics.CONTENT_TYPE)

    @routes.get("/openapi.json", DISCOVERY)
    def describe_routes(call: Call) -> dict[str, Any]:
        return document() | {"servers": [{"url": call.url("")}]}

    return routes
