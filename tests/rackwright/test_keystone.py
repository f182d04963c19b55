"""auth_strategy = keystone, against Keystone itself."""

import os
from contextlib import closing

import pytest

from rackwright.simulator import hardware
from tests.harness.api import Http, User, sign_in_body
from tests.harness.commands import environment, free_port, peer, rackwright, run
from tests.harness.site import Site
from tests.harness.waiting import until

pytestmark = pytest.mark.real
SERVE = """
import os, sys, waitress
port, os.environ["OS_KEYSTONE_CONFIG_DIR"] = sys.argv.pop(), sys.argv.pop()
from keystone.wsgi.api import application
waitress.serve(application, listen=f"127.0.0.1:{port}", threads=1)
"""


@pytest.fixture
def keystone(spawn, tmp_path):
    (folder := tmp_path / "keystone").mkdir()
    url = f"http://127.0.0.1:{(port := free_port())}"
    (folder / "keystone.conf").write_text(
        f"[database]\nconnection = sqlite:///{folder}/db\n[identity]\npassword_hash_rounds = 4\n"
        + "".join(
            f"[{name}]\nkey_repository = {folder}/keys\n" for name in ("fernet_tokens", "fernet_receipts")
        )
    )
    owner = f"--keystone-user {os.getuid()} --keystone-group {os.getgid()}"
    urls = " ".join(f"--bootstrap-{kind}-url {url}/v3" for kind in ("public", "internal"))
    for step in ("db_sync", f"fernet_setup {owner}", f"bootstrap --bootstrap-password pw {urls}"):
        run([peer("keystone-manage", "keystone"), "--config-file", folder / "keystone.conf", *step.split()])
    process = spawn("-c", SERVE, folder, port, program=[peer("python", "keystone")])
    until(lambda: is_up(url), limit=120)
    return process, url


def is_up(url):
    try:
        return Http(url).get("/v3")
    except OSError:
        return False


def token(url, name, project):
    body = sign_in_body(name, "pw", {"project": {"name": project, "domain": {"id": "default"}}})
    return Http(url).request("POST", "/v3/auth/tokens", body).headers["X-Subject-Token"]


def test_users_sign_in_at_keystone_and_hosts_join_as_ever(keystone, tmp_path):
    process, url = keystone
    there = Http(url, token(url, "admin", "admin"))
    roles = {each["name"]: each["id"] for each in there.get("/v3/roles")["roles"]}
    for name, project, role in (("rackwright", "service", "service"), ("ada", "lab", "member")):
        place = there.post("/v3/projects", {"project": {"name": project}})["project"]["id"]
        user = there.post("/v3/users", {"user": {"name": name, "password": "pw"}})["user"]["id"]
        there.put(f"/v3/projects/{place}/users/{user}/roles/{roles[role]}")
    config = (
        f"[DEFAULT]\nauth_strategy = keystone\n[keystone_authtoken]\nwww_authenticate_uri = {url}\n"
        f"auth_url = {url}\nauth_type = password\nusername = rackwright\npassword = pw\n"
        "project_name = service\nuser_domain_name = Default\nproject_domain_name = Default\n"
    )
    with closing(Site(tmp_path, "", config)) as site:
        for kind, path in (
            ("rackwright", "/identity"),
            ("placement", "/placement"),
            ("compute", "/compute/v2.1"),
        ):
            service = there.post("/v3/services", {"service": {"type": kind, "name": kind}})["service"]["id"]
            there.post(
                "/v3/endpoints",
                {"endpoint": {"service_id": service, "interface": "public", "url": site.url + path}},
            )
        site.admin, ada = User(site.url, there.token), User(site.url, token(url, "ada", "lab"))
        env = environment(
            OS_AUTH_URL=f"{url}/v3", OS_USERNAME="admin", OS_PASSWORD="pw", OS_PROJECT_NAME="admin"
        )
        env |= {"OS_USER_DOMAIN_NAME": "Default", "OS_PROJECT_DOMAIN_NAME": "Default"}
        site.rack.add("h", hardware.L4_SERVER).start_agent(
            rackwright("host", "token", "--enable", env=env).stdout.strip()
        )
        site.admin.pinned("h")
        server = ada.built(ada.create_server(site.admin.flavor("f", {"resources:PGPU": "1"})))
        assert (server["status"], server["tenant_id"], server["user_id"]) == ("ACTIVE", place, user)
        assert run([peer("openstack"), "flavor", "list", "-f", "value"], env=env).stdout.startswith(
            "f f 1024"
        )
        assert place in rackwright("usage", "--json", env=env).stdout
        rackwright("quota", place, "--gpus", 1, env=env)
        assert "Quota exceeded" in ada.refusal(
            403,
            "POST",
            "/compute/v2.1/servers",
            {"server": {"name": "b", "flavorRef": "f", "imageRef": "lease"}},
        )

        forged = {"X-Roles": "admin", "X-Identity-Status": "Confirmed", "X-Service-Roles": "service"}
        assert "User ada" in ada.refusal(403, "GET", "/baremetal/v1/nodes", headers=forged)
        assert (
            url
            in Http(site.url, "made-up")
            .request("GET", "/placement/hosts", expect=401)
            .headers["WWW-Authenticate"]
        )
        assert url in site.anyone.refusal(
            403, "POST", "/identity/v3/auth/tokens", sign_in_body("admin", "pw")
        )
        assert not (site.state_dir / "clouds.yaml").exists()
        assert (
            "rackwright signs in"
            in rackwright("doctor", "--config-file", tmp_path / "rackwright.conf").stdout
        )

        unseen = User(site.url, token(url, "ada", "lab"))
        process.kill()
        assert unseen.request("GET", "/compute/v2.1/servers", expect=503).headers["Retry-After"]
