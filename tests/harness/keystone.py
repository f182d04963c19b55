"""A real Keystone on SQLite, with a service user for Rackwright. Every password is "pw"."""

import os

from tests.harness.api import Http, sign_in_body
from tests.harness.commands import free_port, peer, run
from tests.harness.waiting import until

SERVE = """
import os, sys, waitress
port, os.environ["OS_KEYSTONE_CONFIG_DIR"] = sys.argv.pop(), sys.argv.pop()
os.environ["HOME"] = os.environ["OS_KEYSTONE_CONFIG_DIR"]  # Its CORS middleware looks for the file itself.
from keystone.wsgi.api import application
waitress.serve(application, listen=f"127.0.0.1:{port}", threads=1)
"""


class Keystone:
    def __init__(self, spawn, folder, settings=""):
        folder.mkdir()
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        (folder / "keystone.conf").write_text(
            f"[database]\nconnection = sqlite:///{folder}/db\n{settings}"
            "[identity]\npassword_hash_rounds = 4\n"
            + "".join(
                f"[{name}]\nkey_repository = {folder}/keys\n" for name in ("fernet_tokens", "fernet_receipts")
            )
        )
        owner = f"--keystone-user {os.getuid()} --keystone-group {os.getgid()}"
        urls = " ".join(f"--bootstrap-{kind}-url {self.url}/v3" for kind in ("public", "internal"))
        for step in ("db_sync", f"fernet_setup {owner}", f"bootstrap --bootstrap-password pw {urls}"):
            run(
                [
                    peer("keystone-manage", "keystone"),
                    "--config-file",
                    folder / "keystone.conf",
                    *step.split(),
                ]
            )
        self.process = spawn("-c", SERVE, folder, port, program=[peer("python", "keystone")])
        until(self._is_up, limit=120)
        self.admin = Http(self.url, self.token("admin", "admin"))
        self.add_user("rackwright", "service", "service")
        self.config = (
            f"[DEFAULT]\nauth_strategy = keystone\n[keystone_authtoken]\nwww_authenticate_uri = {self.url}\n"
            f"auth_url = {self.url}\nauth_type = password\nusername = rackwright\npassword = pw\n"
            "project_name = service\nuser_domain_name = Default\nproject_domain_name = Default\n"
        )

    def token(self, name, project):
        body = sign_in_body(name, "pw", {"project": {"name": project, "domain": {"id": "default"}}})
        return Http(self.url).request("POST", "/v3/auth/tokens", body).headers["X-Subject-Token"]

    def add_user(self, name, role, *projects, domain="default"):
        """Returns the ids of the user and of the new projects. With none, the role is on the system."""
        [role] = self.admin.get(f"/v3/roles?name={role}")["roles"]
        user = self._create("user", name=name, password="pw", domain_id=domain)
        places = [self._create("project", name=project, domain_id=domain) for project in projects]
        for place in [f"projects/{each}" for each in places] or ["system"]:
            self.admin.put(f"/v3/{place}/users/{user}/roles/{role['id']}")
        return user, *places

    def add_domain(self, name):
        return self._create("domain", name=name)

    def add_endpoint(self, kind, url):
        self._create(
            "endpoint", service_id=self._create("service", type=kind, name=kind), interface="public", url=url
        )

    def _create(self, kind, **fields):
        return self.admin.post(f"/v3/{kind}s", {kind: fields})[kind]["id"]

    def _is_up(self):
        try:
            return Http(self.url).get("/v3")
        except OSError:
            return False
