"""Every route, walked as each kind of caller who should not get in."""

import re

import pytest

from rackwright import assembly
from rackwright_common.auth.rules import HOST, Open
from rackwright_common.errors import SetupError
from rackwright_common.http import mounting
from tests.harness.api import Http
from tests.harness.site import Site

ROUTES = [
    (route.method, prefix + route.path, route)
    for prefix, api in mounting.with_common_routes(assembly.mounts(None)).items()
    for route in api.routes
]
# Adding to this list opens a route to anyone who can reach the port.
OPEN_ON_PURPOSE = re.compile(
    r"GET (/[a-z]+)?/(v[123]|v2\.1|healthz|readyz|openapi\.json)?"
    r"|POST (/introspection)?/v1/continue"
    r"|GET (/introspection)?/boot(\.ipxe|/<mac>/.*)"
    r"|GET /baremetal/v1/lookup|POST /baremetal/v1/(continue_inspection|heartbeat/<ident>)"
    r"|POST /identity/v3/auth/tokens"
    r"|POST /identity/hosts/join|GET /identity/(ca.pem|bundles/<architecture>)"
)
GUARDED = [
    (method, path, route)
    for method, path, route in ROUTES
    if not OPEN_ON_PURPOSE.fullmatch(f"{method} {path}")
]


LEDGER_WRITES = {
    f"{method} {path}"
    for method, path, _ in GUARDED
    if method != "GET" and path.startswith("/placement/") and not re.search("/agent/|/hosts", path)
}
KEY_WRITES = {"POST /compute/v2.1/os-keypairs", "DELETE /compute/v2.1/os-keypairs/<name>"}
SERVER_WRITES = {
    f"{method} {path}"
    for method, path, _ in GUARDED
    if method != "GET" and re.match("/compute/v2.1/(servers|leases|os-server-groups)", path)
}
ARQS = "/accelerator/v2/accelerator_requests"
ARQ_WRITES = {f"POST {ARQS}", f"DELETE {ARQS}", f"DELETE {ARQS}/<uuid>"}


def let_in(caller, refusal=403):
    """The guarded routes on which the caller gets past policy."""
    return {
        f"{method} {path}"
        for method, path, _ in GUARDED
        if caller.request(
            method, re.sub("<.*?>", "x", path), {}, expect="any", params={"wait": 0}
        ).status_code
        != refusal
    }


def test_no_route_is_open_by_accident(shared_site):
    assert len(GUARDED) > 70
    assert [path for _, path, route in GUARDED if isinstance(route.rule, Open)] == []
    assert let_in(shared_site.anyone, 401) == set()
    assert let_in(Http(shared_site.url, "rwu_made-up"), 401) == set()
    assert let_in(Http(shared_site.url, shared_site.admin.join_token()), 401) == set()


def test_a_host_reaches_only_the_agents_routes_and_no_user_reaches_those(shared_site):
    for_agents = {f"{method} {path}" for method, path, route in GUARDED if route.rule.default == HOST}
    assert all("/agent/" in route or route.endswith("/self") for route in for_agents)
    assert let_in(shared_site.admin.add_host("h")) == for_agents
    assert let_in(shared_site.admin) == {f"{method} {path}" for method, path, _ in GUARDED} - for_agents


@pytest.mark.parametrize(
    ("role", "project", "writes"),
    [
        ("reader", "lab", set()),
        ("reader", None, {"POST /placement/schedule/capacity"}),
        ("member", None, {"POST /placement/schedule/capacity"}),
        ("member", "lab", SERVER_WRITES | ARQ_WRITES),
        ("manager", "lab", SERVER_WRITES | ARQ_WRITES),
        ("service", "lab", LEDGER_WRITES | ARQ_WRITES | {f"PATCH {ARQS}", f"PATCH {ARQS}/<uuid>"}),
    ],
)
@pytest.mark.slow
def test_what_each_role_may_change_and_whether_it_sees_the_site(shared_site, role, project, writes):
    allowed = let_in(shared_site.add_user(f"{role}-{project}", role, project))
    assert {route for route in allowed if not route.startswith("GET")} == writes | KEY_WRITES | {
        "DELETE /identity/v3/auth/tokens"
    }
    site_wide = {
        "GET /baremetal/v1/nodes",
        "GET /placement/hosts",
        "GET /identity/events",
        "GET /accelerator/v2/devices/detail",
    }
    assert site_wide & allowed == (site_wide if project is None or role == "service" else set())
    assert "GET /state/v1/jobs/<job_uuid>/hosts/<host>" not in allowed


def test_a_rule_has_one_default():
    assert len({rule.name for rule in assembly.RULES}) == len(set(assembly.RULES))


def test_a_refusal_names_the_rule_and_the_policy_file_overrides_it(start_site, tmp_path, caplog):
    (tmp_path / "policy.yaml").write_text(
        '\ufeff"ops": "role:manager"\r\n"baremetal:node:get": "rule:ops"\r\n"baremetal:nodes:create": "@"\r\n'
    )
    site = start_site()
    assert site.add_user("boss", "manager", "lab").get("/baremetal/v1/nodes") == {"nodes": []}
    refusal = site.add_user("ada", "member", "lab").refusal(403, "GET", "/baremetal/v1/nodes")
    assert "User ada, with roles [member, reader]" in refusal
    assert "baremetal:node:get" in refusal
    assert "no route uses the rule baremetal:nodes:create. Did you mean baremetal:node:create?" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- a", "must hold only"),
        ("a: [", "not valid YAML"),
        ('"compute:servers:delete": "user_id:%(user_id)s"', "rules see only the caller"),
        ('"placement:schedule": "rule:absent"', "does not exist"),
    ],
)
def test_a_broken_policy_file_stops_the_start(tmp_path, text, message):
    (tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(SetupError, match=message):
        Site(tmp_path, "")


def test_noauth2_believes_tokens_but_only_on_loopback_and_runs_nothing_on_hosts(start_site):
    site = start_site("[DEFAULT]\nauth_strategy = noauth2\n")
    admin, nodes = Http(site.url, "admin"), "/baremetal/v1/nodes"
    assert admin.get(nodes) == {"nodes": []}
    site.anyone.get(nodes, expect=401)
    Http(site.url, "ada:lab").get(nodes, expect=403)
    Http(site.url, "ada").get(nodes, headers={"X-Roles": "reader", "OpenStack-System-Scope": "all"})
    for header in ({"X-Forwarded-For": "192.0.2.1"}, {"Host": "example.org"}):
        assert "only direct requests" in admin.refusal(403, "GET", nodes, headers=header)
    assert "switched off" in admin.refusal(403, "POST", "/identity/hosts/tokens", {})
    assert "switched off" in admin.refusal(403, "POST", "/state/v1/jobs", {"target": "*"})
    with pytest.raises(SetupError, match="may not listen"), assembly.running(site.conf, "0.0.0.0:0"):
        pass
