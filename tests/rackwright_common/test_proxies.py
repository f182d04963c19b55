"""Behind a reverse proxy."""

import json
import re

import pytest

from rackwright.assembly import SERVICES
from rackwright_common.http.proxies import Client, Proxies
from rackwright_common.tls.authority import Authority
from tests.harness import proxy
from tests.harness.commands import command, free_port
from tests.harness.servers import sqlite_only
from tests.harness.site import load_config, write_config
from tests.rackwright.test_tls import join

TRUSTING = "[oslo_middleware]\nenable_proxy_headers_parsing = true\ntrusted_proxies = 127.0.0.1,10.0.0.0/8\n"
FORWARDED = {
    "X-Forwarded-For": "192.0.2.7",
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "rack.example.org",
    "X-Forwarded-Prefix": "/site",
}


@sqlite_only
def test_links_the_catalog_and_join_tokens_lead_to_the_proxy(start_site):
    admin, outside = start_site(TRUSTING).admin, "https://rack.example.org/site"
    admin.enrol("a"), admin.enrol("b")
    page = admin.get("/baremetal/v1/nodes?limit=1", headers=FORWARDED)
    assert page["next"].startswith(f"{outside}/baremetal/v1/nodes?")
    catalog = admin.get("/identity/v3/auth/catalog", headers=FORWARDED)["catalog"]
    assert {entry["endpoints"][0]["url"].startswith(f"{outside}/") for entry in catalog} == {True}
    assert admin.post("/identity/hosts/tokens", {}, headers=FORWARDED)["url"] == outside
    assert "needs TLS" in admin.refusal(
        403, "GET", "/placement/hosts", headers=FORWARDED | {"X-Forwarded-Proto": "http"}
    )
    admin.get("/placement/hosts", headers=FORWARDED | {"X-Forwarded-Host": "a/b"}, expect=400)


@sqlite_only
def test_the_headers_are_ignored_unless_the_operator_says_so(site, admin, caplog):
    assert admin.post("/identity/hosts/tokens", {}, headers=FORWARDED)["url"] == site.url
    assert "enable_proxy_headers_parsing" in caplog.text


@pytest.mark.parametrize(
    ("peer", "chain", "address"),
    [
        ("127.0.0.1", "1.1.1.1, 192.0.2.7, 10.1.1.1", "192.0.2.7"),
        ("127.0.0.1", "127.0.0.1, 192.0.2.7:4711", "192.0.2.7"),
        ("::ffff:10.0.0.1", "[2001:db8::1]:80", "2001:db8::1"),
        ("127.0.0.1", "nonsense", "unknown"),
        ("192.0.2.9", "127.0.0.1", "192.0.2.9"),
    ],
)
def test_the_client_is_the_nearest_stranger(tmp_path, peer, chain, address):
    proxies = Proxies(load_config(tmp_path, "", TRUSTING))
    assert proxies.client(Client(peer, "http", "h"), {"x-forwarded-for": chain}).address == address


@pytest.mark.real
@sqlite_only
def test_an_admin_and_an_agent_trust_a_proxy_that_ends_tls(spawn, runtime, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("proxied")
    authority, front, back = Authority(runtime), free_port(), free_port()
    url = f"https://127.0.0.1:{front}"
    (tmp_path / "ca.pem").write_text(authority.pem)
    (tmp_path / "proxy.pem").write_text(authority.issue(["127.0.0.1"]))
    settings = proxy.settings(
        f"127.0.0.1:{front} ssl crt {tmp_path}/proxy.pem", dict.fromkeys(SERVICES, (back,))
    )
    # One process answers for all, so the prefixes stay.
    (tmp_path / "haproxy.cfg").write_text(re.sub(r".* if prefixed\n", "", settings))
    config = f"{TRUSTING}[endpoints]\nportal = {url}/identity\n[ssl]\nproxy_ca_file = ca.pem\n"
    spawn("serve", "--config-file", write_config(tmp_path, "", config), "--listen", f"127.0.0.1:{back}").says(
        "Serving"
    )
    spawn("-f", tmp_path / "haproxy.cfg", "-d", program=[proxy.program()]).says("polling mechanism")
    made = json.loads(command("host", "token", "--json", "--state-dir", tmp_path / "state"))
    link = join(tmp_path, made["url"], made["token"]).link
    assert (made["url"], link.call("identity", "GET", "/hosts/self")["catalog"]["state"]) == (
        url,
        f"{url}/state",
    )
