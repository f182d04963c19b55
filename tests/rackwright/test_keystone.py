"""auth_strategy = keystone, against Keystone itself."""

from contextlib import closing

import pytest

from rackwright.simulator import hardware
from tests.harness.api import Http, User, sign_in_body
from tests.harness.commands import environment, peer, rackwright, run
from tests.harness.keystone import Keystone
from tests.harness.site import Site

pytestmark = pytest.mark.real


def test_users_sign_in_at_keystone_and_hosts_join_as_ever(spawn, tmp_path):
    url = (keystone := Keystone(spawn, tmp_path / "keystone")).url
    user, place = keystone.add_user("ada", "member", "lab")
    with closing(Site(tmp_path, "", keystone.config)) as site:
        for kind, path in (
            ("rackwright", "/identity"),
            ("placement", "/placement"),
            ("compute", "/compute/v2.1"),
        ):
            keystone.add_endpoint(kind, site.url + path)
        site.admin, ada = User(site.url, keystone.admin.token), User(site.url, keystone.token("ada", "lab"))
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

        unseen = User(site.url, keystone.token("ada", "lab"))
        keystone.process.kill()
        assert unseen.request("GET", "/compute/v2.1/servers", expect=503).headers["Retry-After"]
