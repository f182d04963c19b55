import http.client
import json
import re
import socket
from urllib.parse import urljoin, urlsplit

import pytest
import sqlalchemy as sa

from rackwright import assembly
from rackwright_common.http.routes import DEFAULT_BODY_LIMIT, LARGE_BODY_LIMIT
from scheduler import aggregates

NODES = "/baremetal/v1/nodes"
NODE = {"driver": "fake-hardware"}


@pytest.fixture
def api(shared_site):
    return shared_site.admin


def at(version):
    return {"OpenStack-API-Version": version}


def begin_request(site, path, *headers):
    """A request of which only the head has been sent."""
    url = urlsplit(site.url)
    sock = socket.create_connection((url.hostname, url.port), timeout=60)
    head = [f"POST {path} HTTP/1.1", f"Host: {url.netloc}", f"X-Auth-Token: {site.admin.token}", *headers]
    sock.sendall("\r\n".join([*head, "", ""]).encode())
    return sock


def reply_on(sock):
    with sock:
        reply = http.client.HTTPResponse(sock)
        reply.begin()
        return reply.status, reply.read().decode()


@pytest.mark.parametrize(
    ("prefix", "message_of"),
    [
        ("/identity", lambda body: body["error"]["message"]),
        ("/baremetal", lambda body: json.loads(body["error_message"])["faultstring"]),
        ("/accelerator", lambda body: json.loads(body["error_message"])["faultstring"]),
        ("/introspection", lambda body: body["error"]["message"]),
        ("/placement", lambda body: body["errors"][0]["detail"]),
        ("/compute", lambda body: body["itemNotFound"]["message"]),
        ("/state", lambda body: body["error"]["message"]),
    ],
)
def test_each_api_refuses_in_its_own_shape(api, prefix, message_of):
    assert f"GET {prefix}/nothing is not supported" in message_of(api.get(f"{prefix}/nothing", expect=404))


def test_a_wrong_method_lists_the_right_ones(api):
    assert api.request("PUT", NODES, expect=405).headers["Allow"] == "GET, POST"


@pytest.mark.parametrize("service", assembly.SERVICES.values(), ids=lambda service: service.name)
def test_discovery_needs_no_token_and_its_links_resolve(shared_site, service):
    text = shared_site.anyone.request("GET", service.api.prefix).text
    here = shared_site.url + service.api.prefix
    links = [urljoin(here, link) for link in re.findall(r'"href": ?"([^"]*)"', text)]
    assert links
    for link in links:
        assert link.startswith(shared_site.url + service.api.prefix)
        shared_site.anyone.get(link)


def test_the_root_is_the_introspection_api_and_a_trailing_slash_is_harmless(api):
    assert api.get("/")["versions"][0]["links"][0]["href"] == f"{api.url}/v1"
    assert "nodes" in api.get(f"{NODES}/")
    assert api.get("/healthz") == {"status": "ok"}


@pytest.mark.parametrize(
    ("headers", "served"),
    [
        (at(None), "1.1"),
        (at("baremetal 1.50"), "1.50"),
        (at("compute 2.1, Baremetal latest"), "1.96"),
        (at(None) | {"X-OpenStack-Ironic-API-Version": "1.9"}, "1.9"),
    ],
)
def test_the_version_is_negotiated_and_echoed(api, headers, served):
    reply = api.request("GET", NODES, headers=headers)
    assert reply.headers["X-OpenStack-Ironic-API-Version"] == served
    assert reply.headers["OpenStack-API-Version"] == f"baremetal {served}"


def test_a_version_out_of_range_gives_the_range(api):
    reply = api.request("GET", NODES, headers=at("baremetal 1.115"), expect=406)
    assert reply.headers["X-OpenStack-Ironic-API-Maximum-Version"] == "1.96"
    assert "X-OpenStack-Ironic-API-Version" not in reply.headers
    assert "invalid version string" in api.refusal(400, "GET", NODES, headers=at("baremetal one"))


def test_newer_fields_are_hidden_from_older_versions_and_refused_from_them(api):
    node = api.post(NODES, NODE | {"resource_class": "gpu"})
    assert "resource_class" not in api.get(f"{NODES}/{node['uuid']}", headers=at("baremetal 1.20"))
    assert "resource_class" not in api.get(f"{NODES}/detail", headers=at("baremetal 1.20"))["nodes"][0]
    assert "resource_class" in api.get(f"{NODES}/detail", headers=at("baremetal 1.21"))["nodes"][0]
    refusal = api.refusal(406, "POST", NODES, NODE | {"resource_class": "gpu"}, headers=at("baremetal 1.20"))
    assert "resource_class: this needs version 1.21" in refusal
    assert "needs version 1.81" in api.refusal(
        404, "GET", f"{NODES}/x/inventory", headers=at("baremetal 1.80")
    )


def test_paging_visits_everything_once_and_keeps_the_filter(api):
    made = [api.post(NODES, NODE | {"resource_class": "paged"})["uuid"] for _ in range(5)]
    pages = [api.get(f"{NODES}?limit=2&resource_class=paged")]
    while "next" in pages[-1]:
        pages.append(api.get(pages[-1]["next"]))
    assert [[node["uuid"] for node in page["nodes"]] for page in pages] == [made[:2], made[2:4], made[4:]]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("limit=-1", "limit: input should be greater"),
        ("limit=x", "limit: input should be a valid integer"),
        ("limit=1&limit=2", "limit: this is given more than once"),
        ("limt=1", "limt: this field is not supported. Did you mean limit?"),
        ("marker=nothing", "marker: nothing names nothing"),
        ("driver=a%00b", "driver: text must not hold a NUL"),
        ("fields=uuid,nmae", "Did you mean name?"),
    ],
)
def test_a_bad_query_names_the_argument(api, query, message):
    assert message in api.refusal(400, "GET", f"{NODES}?{query}")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "needs a JSON body"),
        (b"{", "not JSON"),
        (b"\xff", "not JSON"),
        (b'{"driver": NaN}', "not JSON"),
        (b'{"driver": "\\ud800"}', "not JSON"),
        (b"[]", "body: this must be a JSON object"),
        (b"{}", "driver: this field is required"),
        (b'{"driver": 5}', "driver: input should be a valid string"),
        (b'{"driver": "fake-hardware", "extra": {"a": ["\\u0000"]}}', "extra.a.0: text must not hold a NUL"),
        (b'{"driver": "fake-hardware", "extra": {"a": 1e999}}', "extra.a: this number is too large"),
        (b'{"driver": "fake-hardware", "propertys": {}}', "Did you mean properties?"),
        (b'{"extra": ' + b"[" * 25 + b"]" * 25 + b"}", "nested more than 25"),
        (b"[" * 100_000, "nested more than 25"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_body_names_the_field(api, body, message):
    assert message in api.refusal(400, "POST", NODES, data=body)


def test_a_body_at_the_depth_limit_with_a_byte_order_mark_is_taken(api):
    body = '\ufeff{"driver": "fake-hardware", "extra": {"a": ' + "[" * 23 + "]" * 23 + "}}"
    assert api.post(NODES, data=body.encode())["extra"]["a"]


@pytest.mark.parametrize(("path", "limit"), [(NODES, DEFAULT_BODY_LIMIT), ("/v1/continue", LARGE_BODY_LIMIT)])
def test_a_declared_size_over_the_limit_is_refused_before_any_of_it_is_sent(shared_site, path, limit):
    status, text = reply_on(begin_request(shared_site, path, f"Content-Length: {limit + 1}"))
    assert status == 413
    assert f"{limit} bytes" in text


def test_a_chunked_body_is_refused_as_soon_as_it_passes_the_limit(shared_site):
    sock = begin_request(shared_site, NODES, "Transfer-Encoding: chunked")
    sock.sendall(
        b"%x\r\n%s\r\n" % (DEFAULT_BODY_LIMIT + 1, b" " * (DEFAULT_BODY_LIMIT + 1))
    )  # It never ends.
    assert reply_on(sock)[0] == 413


def test_bodies_up_to_the_limit_are_taken_chunked_or_not(api):
    body = json.dumps(NODE).encode().ljust(DEFAULT_BODY_LIMIT)
    assert api.post(NODES, data=body)["driver"] == api.post(NODES, data=iter([body[:9], body[9:]]))["driver"]


def test_a_path_that_ends_in_json_has_its_routes_limit(api):
    body = b'{"target": "manage"}'.ljust(DEFAULT_BODY_LIMIT + 1)
    path = f"{NODES}/{api.post(NODES, NODE)['uuid']}/states/provision.json"
    api.put(path, data=body, headers=at("baremetal 1.90"), expect=202)
    api.put(path, data=body, headers=at("baremetal 1.91"), expect=404)


def test_a_large_body_of_tiny_values_is_refused_unparsed(api):
    assert "commas and brackets" in api.refusal(413, "POST", "/v1/continue", data=b"[" + b"[]," * 300_000)


def test_only_the_routes_that_need_a_large_body_accept_one():
    routes = (route for service in assembly.SERVICES.values() for route in service.api.routes)
    large = {route.path for route in routes if route.body_limit > DEFAULT_BODY_LIMIT}
    assert large == {
        "/v2.1/agent/workloads",
        "/v2.1/agent/stays/<stay_uuid>/console",
        "/v1/continue",
        "/v1/continue_inspection",
        "/v1/node_imports",
        "/v1/nodes/<ident>/states/provision",
        "/v1/nodes/<ident>/deployment",
        "/allocations",
        "/reshaper",
        "/v1/agent/inventory",
        "/v2/agent/devices",
        "/v1/agent/jobs/<job_uuid>/result",
    }


def test_stalled_senders_hold_no_thread_and_are_dropped(start_site):
    site = start_site("[api]\nthreads = 1\nbody_timeout = 1\n")
    stalled = [begin_request(site, "/v1/continue", "Content-Length: 500000") for _ in range(18)]
    for sock in stalled[:4]:  # These get far enough to hold a slot.
        sock.sendall(b" " * 40_000)
    site.anyone.post("/v1/continue", data=b"{}".ljust(500_000), expect=400)
    assert {reply_on(sock)[0] for sock in stalled} == {408}


def test_a_bug_gives_the_request_id_and_no_traceback(api, monkeypatch, caplog):
    monkeypatch.setattr(aggregates, "listing", lambda conn: 1 / 0)
    reply = api.request("GET", "/compute/v2.1/os-aggregates", expect=500)
    assert reply.headers["X-OpenStack-Request-Id"] in reply.json()["computeFault"]["message"]
    assert "ZeroDivisionError" in caplog.text
    assert "ZeroDivisionError" not in reply.text


def test_a_database_failure_asks_for_a_retry(api, monkeypatch):
    def away(conn):
        raise sa.exc.OperationalError("SELECT", {}, ConnectionError("gone"))

    monkeypatch.setattr(aggregates, "listing", away)
    assert api.request("GET", "/compute/v2.1/os-aggregates", expect=503).headers["Retry-After"] == "2"


def test_openapi_describes_every_route_and_every_reference_resolves(shared_site):
    whole = shared_site.anyone.get("/openapi.json")
    for service in assembly.SERVICES.values():
        own = shared_site.anyone.get(f"{service.api.prefix}/openapi.json")
        assert own["servers"] == [{"url": shared_site.url + service.api.prefix}]
        for route in service.api.routes:
            path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route.path)
            assert route.method.lower() in own["paths"][path]
            assert route.method.lower() in whole["paths"][service.api.prefix + path]
        for document in (own, whole):
            for reference in re.findall(r'"\$ref": "([^"]+)"', json.dumps(document)):
                assert reference.removeprefix("#/components/schemas/") in document["components"]["schemas"]
