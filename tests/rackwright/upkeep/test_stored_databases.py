"""What the demo left in a database of each schema opens whole. docs/development.md says how to add one."""

import json
import zipfile
from contextlib import closing

import pytest
import sqlalchemy as sa

from rackwright_common.db import dumps, schema
from tests.harness.commands import ROOT, command
from tests.harness.site import Site, write_config

FOLDER = ROOT / "tests/data/databases"
# Restoring ends sessions, and running works through tasks.
PASSING = {"tokens", "join_tokens", "tasks", "liveness"}


def test_every_schema_has_one():
    assert sorted(path.stem for path in FOLDER.glob("*.zip")) == schema.revisions()


@pytest.mark.slow
@pytest.mark.parametrize("revision", schema.revisions())
def test_it_upgrades_whole(tmp_path, database_url, revision):
    config = "--config-file", write_config(tmp_path, database_url)
    assert "no key opens" not in command("db", "restore", FOLDER / f"{revision}.zip", *config)
    with zipfile.ZipFile(FOLDER / f"{revision}.zip") as stored:
        before = {
            name: each["rows"] for name, each in json.loads(stored.read("manifest.json"))["tables"].items()
        }
    with closing(Site(tmp_path, database_url, "[conductor]\nsync_power_state_interval = 0\n")) as site:
        with site.runtime.db.read() as conn:
            count = sa.select(sa.func.count())
            after = {
                name: conn.scalar(count.select_from(table)) for name, table in dumps.tables(conn).items()
            }
        assert {
            name for name in before.keys() & after.keys() - PASSING if after[name] < before[name]
        } == set()

        admin = site.add_user("later", "admin", "admin")
        nodes = admin.get("/baremetal/v1/nodes/detail")["nodes"]
        assert [node["provision_state"] for node in nodes] == ["active"] * 6
        assert admin.get("/baremetal/v1/nodes/gpu-east-01/inventory")["inventory"]["cpu"]["count"]
        servers = admin.get("/compute/v2.1/servers/detail")["servers"]
        assert [server["status"] for server in servers] == ["ACTIVE"] * 4
        assert [arq["state"] for arq in admin.arqs()] == ["Bound"] * 9
        assert admin.get("/compute/v2.1/audit")["problems"] == []
        for job in admin.get("/state/v1/jobs")["jobs"]:
            assert set(admin.statuses(job["uuid"]).values()) == {"succeeded"}
        assert admin.schedule({"PGPU": 1}, dry_run=True)["placements"]
