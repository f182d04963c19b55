"""A database that is away, and a disk that is full."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness import private_servers
from tests.harness.api import User
from tests.harness.commands import RACKWRIGHT, run
from tests.harness.site import Site, write_config

pytestmark = pytest.mark.real
NODES = "/baremetal/v1/nodes"
TOKEN = "a-token-for-prometheus"


@pytest.mark.parametrize("kind", private_servers.DATABASES)
def test_while_the_database_is_away_every_api_says_to_retry(tmp_path, kind):
    with (
        private_servers.DATABASES[kind]() as server,
        closing(Site(tmp_path, server.url, f"[metrics]\ntoken = {TOKEN}\n")) as site,
    ):
        site.admin.enrol("n")
        server.kill()
        for path in (
            NODES,
            "/v1/introspection",
            "/placement/hosts",
            "/compute/v2.1/servers",
            "/image/v2/images",
            "/accelerator/v2/devices",
            "/state/v1/jobs",
            "/identity/events",
            "/readyz",
        ):
            assert site.admin.request("GET", path, expect=503).headers["Retry-After"] == "2"
        page = site.anyone.request("GET", "/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
        assert "rackwright_database_up 0.0" in page.text
        server.start()
        site.admin.provision("n", "manage", "manageable")


def test_a_full_disk_is_named_and_nothing_acknowledged_is_lost(spawn, tmp_path):
    (tmp_path / "state").mkdir()
    config = "--config-file", write_config(tmp_path, "")
    # The small disk is mounted for this process alone, and is reached through /proc.
    mounting = 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'
    apart = ["unshare", "--mount", "sh", "-c", mounting, tmp_path / "state", *RACKWRIGHT]
    server = spawn("serve", *config, "--listen", "127.0.0.1:0", program=apart)
    assert server.url
    inside = Path(f"/proc/{server.process.pid}/root{tmp_path}/state")
    admin, stored = User.admin_of(inside), []
    assert "No space left" in admin.refusal(
        503, "PUT", f"/image/v2/images/{admin.post('/image/v2/images', {})['id']}/file", data=bytes(9 * 2**20)
    )
    (inside / "ballast").write_bytes(bytes(shutil.disk_usage(inside).free - 300_000))
    while (
        reply := admin.request(
            "POST", NODES, {"driver": "fake-hardware", "extra": {"a": "x" * 50_000}}, expect="any"
        )
    ).ok:
        stored.append(reply.json()["uuid"])
    assert (reply.status_code, "disk is full" in reply.text, bool(stored)) == (503, True, True)
    assert [node["uuid"] for node in admin.get(NODES)["nodes"]] == stored
    there = ["nsenter", "--target", server.process.pid, "--mount", *RACKWRIGHT]
    assert "GiB free" in run([*there, "doctor", *config], expect=1).stdout
    assert (
        "No backup was made"
        in run([*there, "db", "backup", tmp_path / "state/b.zip", *config], expect=1).stderr
    )

    (inside / "ballast").unlink()
    admin.enrol("later"), admin.provision("later", "manage", "manageable")
    assert len(admin.get(NODES)["nodes"]) == len(stored) + 1
    check = "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute('PRAGMA integrity_check'))"
    assert run([*there[:5], "-c", check, tmp_path / "state/rackwright.db"]).stdout == "('ok',)\n"
    assert "Traceback" not in server.output
