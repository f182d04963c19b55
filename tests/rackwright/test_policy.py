"""Every route, walked as each kind of caller who should not get in."""

import re
from pathlib import Path

import pytest

from rackwright import assembly
from rackwright_common.auth.rules import HOST, Open
from rackwright_common.errors import SetupError
from rackwright_common.http import mounting
from tests.harness.api import H100, Http
from tests.harness.servers import shared_sqlite_only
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
    r"|GET (/introspection)?/boot(\.ipxe|/<mac>/.*|/media/<ident>/<name>)"
    r"|POST /baremetal/v1/continue_inspection|GET (/introspection)?/ramdisk"
    r"|GET (/baremetal|(/introspection)?/ramdisk)/v1/(lookup|nodes/<ident>/deployment/image)"
    r"|POST (/baremetal|(/introspection)?/ramdisk)/v1/heartbeat/<ident>"
    r"|POST /identity/v3/auth/tokens"
    r"|POST /identity/hosts/join|GET /identity/(ca.pem|dashboard/<path:name>|bundles/<architecture>)"
)
GUARDED = [
    (method, path, route)
    for method, path, route in ROUTES
    if not OPEN_ON_PURPOSE.fullmatch(f"{method} {path}")
]

TABLE = Path(__file__).with_name("who_may.txt")
# The table's columns: a role, and its project or None for the system.
ROLES = {
    "reader": ("reader", "lab"),
    "member": ("member", "lab"),
    "manager": ("manager", "lab"),
    "site-reader": ("reader", None),
    "site-member": ("member", None),
    "service": ("service", "lab"),
    "admin": ("admin", "lab"),
    "site-admin": ("admin", None),
}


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


@shared_sqlite_only
def test_no_route_is_open_by_accident(shared_site):
    assert len(GUARDED) > 70
    assert [path for _, path, route in GUARDED if isinstance(route.rule, Open)] == []
    assert let_in(shared_site.anyone, 401) == set()
    assert let_in(Http(shared_site.url, "rwu_made-up"), 401) == set()
    assert let_in(Http(shared_site.url, shared_site.admin.join_token()), 401) == set()


@pytest.mark.slow
def test_a_host_reaches_only_the_agents_routes_and_no_user_reaches_those(shared_site):
    for_agents = {f"{method} {path}" for method, path, route in GUARDED if route.rule.default == HOST}
    assert all("/agent/" in route or route.endswith("/self") for route in for_agents)
    assert let_in(shared_site.admin.add_host("h")) == for_agents
    assert let_in(shared_site.admin) == {f"{method} {path}" for method, path, _ in GUARDED} - for_agents


@pytest.mark.slow
@shared_sqlite_only
def test_who_may_do_what(shared_site, tmp_path):
    callers = {name: shared_site.add_user(f"a-{name}", *grant) for name, grant in ROLES.items()}
    allowed = {name: let_in(caller) for name, caller in callers.items()}
    allowed["host"] = let_in(shared_site.admin.add_host("table"))
    routes = [f"{method} {path}" for method, path, _ in GUARDED if not path.startswith("/v1/")]
    who = {route: " ".join(name for name in allowed if route in allowed[name]) for route in routes}
    found = "".join(
        f"{names}\n" + "".join(f"    {route}\n" for route in routes if who[route] == names)
        for names in sorted(set(who.values()))
    )
    (tmp_path / TABLE.name).write_text(found)
    assert found == TABLE.read_text(), f"If that is meant, copy {tmp_path / TABLE.name} over it."


@shared_sqlite_only
@pytest.mark.slow
def test_a_project_gets_nothing_of_anothers_by_any_route(shared_site):
    admin = shared_site.admin
    host, flavor = admin.add_host("shared", gpus=[H100]), admin.flavor("gpu", {"resources:PGPU": "1"})
    owner, other = (shared_site.add_user(name, "manager", name) for name in ("owner", "other"))
    server = owner.decided(owner.create_server(flavor, name="hidden-1", metadata={"k": "hidden-2"}))
    host.confirm_devices(), host.confirm()
    waiting = owner.create_server(flavor, name="hidden-3")
    new_group = {"server_group": {"name": "hidden-4", "policy": "affinity"}}
    group = owner.post("/compute/v2.1/os-server-groups", new_group)["server_group"]["id"]
    [request] = admin.arqs(server["id"])
    theirs, project = [server["id"], waiting, group, request["uuid"]], server["tenant_id"]
    query = {"all_tenants": 1, "all_projects": 1, "project_id": project, "tenant_id": project}
    query |= {"project": project, "instance": server["id"], "arqs": request["uuid"]}
    bodies = {"PUT": {"server": {"name": "x"}}, "POST": {"os-stop": None}}
    for method, path, route in GUARDED:
        if route.rule.default == HOST or path.endswith("/auth/tokens") or path.startswith("/v1/"):
            continue
        asks = [(re.sub("<.*?>", each, path), {}) for each in (*theirs, project) if "<" in path]
        for url, arguments in asks or [(path, {name: value}) for name, value in query.items()] + [(path, {})]:
            reply = other.request(method, url, bodies.get(method), params=arguments, expect="any")
            shown = [each for each in ("hidden-", *theirs) if each in reply.text]
            given = f"{url} {arguments}"
            assert [each for each in shown if each not in given] == [], f"{method} {given}"
            is_theirs = any(each in url for each in theirs) and not url.endswith("/defaults")
            assert not (reply.ok and is_theirs), f"{method} {given}"
    assert owner.server(server["id"])["name"] == "hidden-1"
    assert admin.arqs(server["id"]) == [request]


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
