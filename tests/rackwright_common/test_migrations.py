"""Bringing a database up to date, and what comes through from each older schema."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from accel_agent import reports
from rackwright_common.db import columns, schema
from rackwright_common.db.database import Database
from rackwright_common.errors import SetupError
from rackwright_common.package_data import data_folder
from rackwright_common.tables import projects
from scheduler.tables import aggregates
from tests.harness.api import H100, gpu_report
from tests.harness.commands import rackwright
from tests.harness.site import Site, load_config
from tests.harness.waiting import until


@pytest.fixture
def empty(tmp_path, database_url):
    with closing(Database(load_config(tmp_path, database_url))) as db:
        yield db


def test_migrations_and_tables_agree(runtime):
    with runtime.db.read() as conn:
        context = MigrationContext.configure(
            conn, opts={"version_table": schema.VERSION_TABLE, "compare_type": True}
        )
        assert compare_metadata(context, columns.metadata) == []
        for table in columns.metadata.tables.values():  # Alembic does not compare primary keys.
            assert (
                sa.inspect(conn).get_pk_constraint(table.name)["constrained_columns"]
                == table.primary_key.columns.keys()
            )


def test_upgrading_twice_changes_nothing(empty):
    with pytest.raises(SetupError, match=r"is empty\. Run 'rackwright db upgrade'"):
        schema.require_current(empty)
    assert [schema.upgrade(empty), schema.upgrade(empty)] == [True, False]


def test_another_programs_database_is_refused_untouched(empty):
    with empty.write() as conn:
        conn.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32))")
    with pytest.raises(SetupError, match=r"not Rackwright's \(alembic_version\)"):
        schema.upgrade(empty)
    with empty.read() as conn:
        assert sa.inspect(conn).get_table_names() == ["alembic_version"]
        assert not empty.is_sqlite or conn.exec_driver_sql("PRAGMA journal_mode").scalar() == "delete"


def test_a_newer_schema_is_refused(runtime):
    with runtime.db.write() as conn:
        conn.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(SetupError, match="from a newer Rackwright"):
        schema.upgrade(runtime.db)


def test_racing_first_migrations_leave_one_whole_schema(empty):
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(schema.upgrade, [empty] * 3)) == [False, False, True]
    with empty.read() as conn:
        assert set(sa.inspect(conn).get_table_names()) == {*columns.metadata.tables, schema.VERSION_TABLE}


def test_an_interrupted_first_migration_can_be_repeated(empty, tmp_path):
    with empty.write() as conn:
        conn.exec_driver_sql(f"CREATE TABLE {schema.VERSION_TABLE} (version_num VARCHAR(32) PRIMARY KEY)")
        aggregates.create(conn)
    rackwright("db", "upgrade", "--config-file", tmp_path / "rackwright.conf")
    assert schema.current(empty) == schema.revisions()[-1]


def test_sqlite_is_backed_up_before_a_migration_and_a_failed_one_changes_nothing(tmp_path, monkeypatch):
    with closing(Database(load_config(tmp_path, f"sqlite:///{tmp_path}/a.db"))) as db:
        schema.upgrade(db)
        head = schema.current(db)
        with db.write() as conn:
            conn.execute(projects.insert(), {"id": "1", "name": "kept"})
        later = shutil.copytree(data_folder("rackwright_migrations"), tmp_path / "migrations")
        (later / "versions/9000_broken.py").write_text(
            f"from alembic import op\nrevision, down_revision = '9000', '{head}'\n"
            "def upgrade():\n    op.drop_table('projects')\n    op.drop_table('absent')\n"
        )
        monkeypatch.setattr(schema, "data_folder", lambda _: later)
        with pytest.raises(SetupError, match="no such table: absent"):
            schema.upgrade(db)
    for file in ("a.db", f"a.db.schema-{head}.backup"):
        with closing(sqlite3.connect(tmp_path / file)) as copy:
            assert copy.execute("SELECT name FROM projects").fetchall() == [("kept",)]
        assert (tmp_path / file).stat().st_mode & 0o777 == 0o600


def migrate(db, revision):
    with db.write() as conn:
        schema.migrate(conn, revision)


def migrate_but_for_the_stamp(db, revision):
    """As MariaDB is left by a crash before the last step, so that the next start repeats it."""
    before = schema.current(db)
    migrate(db, revision)
    with db.write() as conn:
        conn.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '{before}'")


def insert(db, rows):
    with db.write() as conn:
        for name, row in rows:
            types = columns.metadata.tables[name].c
            conn.execute(sa.table(name, *(sa.column(key, types[key].type) for key in row)).insert(), row)


def test_the_ledger_of_the_second_schema_comes_through_whole_even_if_the_migration_is_repeated(
    empty, tmp_path, database_url
):
    migrate(empty, "0002")
    host, card, job = (f"11111111-2222-3333-4444-55555555555{number}" for number in range(3))
    moment, offer = (
        datetime.now(UTC),
        {"reserved": 0, "allocation_ratio": 1.0, "used": 1, "total": 4, "max_unit": 4},
    )
    state = {"enabled": False, "up": True, "work_version": 0, "joined_at": moment}
    insert(
        empty,
        [
            ("resource_providers", {"uuid": host, "name": "h", "generation": 3, "root_uuid": host}),
            (
                "resource_providers",
                {"uuid": card, "name": "c", "generation": 1, "root_uuid": host, "parent_uuid": host},
            ),
            ("root_stamps", {"root_uuid": host, "stamp": 0, "revision": 0}),
            ("hosts", {"uuid": host, "name": "h", **state}),
            ("heartbeats", {"host_uuid": host, "seen_at": moment}),
            ("inventories", {"provider_uuid": card, "resource_class": "CUSTOM_AICHIP", **offer}),
            ("provider_traits", {"provider_uuid": card, "trait": "CUSTOM_FAST"}),
            ("consumers", {"uuid": job, "project_id": "p", "user_id": "u", "is_server": False}),
            (
                "allocations",
                {"consumer_uuid": job, "provider_uuid": card, "resource_class": "CUSTOM_AICHIP", "used": 1},
            ),
        ],
    )
    migrate_but_for_the_stamp(empty, "0003")
    with closing(Site(tmp_path, database_url)) as site:
        admin, query = (
            site.admin,
            "resources=CUSTOM_AICHIP:3&required=CUSTOM_FAST&root_required=COMPUTE_STATUS_DISABLED",
        )
        assert len(admin.get(f"/placement/allocation_candidates?{query}")["allocation_requests"]) == 1
        assert admin.get(f"/placement/allocations/{job}")["consumer_generation"] == 1
        assert "stands for a device" in admin.refusal(409, "DELETE", f"/placement/resource_providers/{card}")
        assert admin.get("/compute/v2.1/os-hosts/h")["host"][-1]["resource"]["project"] == "p"
        admin.delete(f"/placement/allocations/{job}")
        assert admin.free("h", "CUSTOM_AICHIP") == 4


def test_devices_of_the_third_schema_keep_their_identity_and_holder_even_if_the_migration_is_repeated(
    empty, tmp_path, database_url
):
    migrate(empty, "0003")
    host, card, job, device = (f"11111111-2222-3333-4444-55555555555{number}" for number in range(4))
    moment = datetime.now(UTC)
    provider = {"generation": 1, "root_uuid": host}
    offer = {"reserved": 0, "allocation_ratio": 1.0, "used": 1, "total": 1, "max_unit": 1}
    old_device = {
        "uuid": device,
        "host_uuid": host,
        "provider_uuid": card,
        "address": "0000:10:00.0",
        "vendor_id": "10de",
        "product_id": H100,
        "type": "GPU",
        "resource_class": "PGPU",
        "numa_node": 1,
        "nearest_nics": "[]",
        "missing": False,
    }
    old_request = {"uuid": job, "instance_uuid": job, "project_id": "p", "device_uuid": device}
    insert(
        empty,
        [
            ("resource_providers", {"uuid": host, "name": "h", **provider}),
            ("resource_providers", {"uuid": card, "name": "h_0000:10:00.0", "parent_uuid": host, **provider}),
            ("root_stamps", {"root_uuid": host, "stamp": 0, "revision": 0}),
            (
                "hosts",
                {
                    "uuid": host,
                    "name": "h",
                    "enabled": True,
                    "up": True,
                    "work_version": 0,
                    "joined_at": moment,
                },
            ),
            ("heartbeats", {"host_uuid": host, "seen_at": moment}),
            ("inventories", {"provider_uuid": card, "resource_class": "PGPU", **offer}),
            ("consumers", {"uuid": job, "project_id": "p", "user_id": "u", "is_server": True}),
            (
                "allocations",
                {"consumer_uuid": job, "provider_uuid": card, "resource_class": "PGPU", "used": 1},
            ),
        ],
    )
    with empty.write() as conn:
        for name, row in (("devices", old_device), ("accelerator_requests", old_request)):
            table = sa.table(name, *map(sa.column, row), sa.column("created_at", columns.Time))
            conn.execute(table.insert(), row | {"created_at": moment})
    migrate_but_for_the_stamp(empty, "0004")
    with closing(Site(tmp_path, database_url)) as site:
        assert [(arq["state"], arq["attach_handle_info"]["bus"]) for arq in site.admin.arqs(job)] == [
            ("Bound", "10")
        ]
        assert site.admin.get(f"/accelerator/v2/devices/{device}")["status"] == "enabled"
        assert [each["rp_uuid"] for each in site.admin.get("/accelerator/v2/deployables")["deployables"]] == [
            card
        ]
        with site.runtime.db.write() as conn:
            reports.record(conn, host, reports.checked([gpu_report(0, H100, serial="S")])[0], [], {})
        [found] = site.admin.devices()
        assert (found["uuid"], found["serial"], found["units"][0]["holder"]) == (device, "S", job)


def test_leases_of_the_fourth_schema_are_still_held_counted_and_released(site, admin):
    """The rows are made through the API, and then put back as that schema had them."""
    host, flavor = admin.add_host("h", gpus=[H100] * 3), admin.flavor("gpu", {"resources:PGPU": 1})
    active, leaving = (admin.decided(admin.create_server(flavor))["id"] for _ in range(2))
    host.confirm(), admin.delete(f"/compute/v2.1/servers/{leaving}")
    building, before = admin.decided(admin.create_server(flavor))["id"], host.desired()
    site.stop()
    with closing(Database(site.conf)) as db, db.write() as conn:
        conn.exec_driver_sql(
            "CREATE TABLE assignments AS SELECT server_uuid, host_uuid, wanted, version FROM stays"
        )
        for name in ("stays", "quotas", "usage_periods", "guests"):
            conn.exec_driver_sql(f"DROP TABLE {name}")
        conn.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '0004'")
    site.start()
    assert (host.desired(), admin.get("/compute/v2.1/audit")["problems"]) == (before, [])
    host.put(
        "/compute/v2.1/agent/workloads",
        {"version": before["version"], "held": {active: None, building: None}},
    )
    assert (admin.server(building)["status"], admin.is_gone(leaving), admin.free("h", "PGPU")) == (
        "ACTIVE",
        True,
        1,
    )
    assert admin.get("/compute/v2.1/limits")["limits"]["absolute"]["totalGPUsUsed"] == 2


def test_nodes_from_the_first_schema_come_through_whole_even_if_the_migration_is_repeated(
    empty, tmp_path, database_url
):
    migrate(empty, "0001")
    moment, uuid = datetime(2026, 1, 1, tzinfo=UTC), "11111111-2222-3333-4444-555555555555"
    node = {
        "uuid": uuid,
        "name": "old",
        "revision": 3,
        "driver": "fake-hardware",
        "inspect_interface": "agent",
        "driver_info": {},
        "sealed_secrets": {},
        "properties": {"cpus": 2},
        "extra": {},
        "resource_class": "gpu",
        "provision_state": "available",
        "inspection_started_at": moment,
        "inspection_finished_at": moment,
    }
    body = {"inventory": {"cpu": {"count": 4}}, "logs": "AAAA"}
    rows = {
        "nodes": node | {"created_at": moment},
        "ports": {
            "uuid": uuid,
            "node_uuid": uuid,
            "address": "52:54:00:00:00:01",
            "pxe_enabled": True,
            "extra": {},
            "created_at": moment,
        },
        "node_inventories": {"node_uuid": uuid, "document": b'{"inventory": {}, "plugin_data": {}}'},
        "inspection_reports": {
            "node_uuid": uuid,
            "source": "ramdisk",
            "body": json.dumps(body).encode(),
            "received_at": moment,
            "processed": True,
        },
    }
    insert(empty, rows.items())
    migrate_but_for_the_stamp(empty, "0002")
    with closing(Site(tmp_path, database_url)) as site:
        admin = site.admin
        assert [admin.node("old")[key] for key in ("properties", "traits", "maintenance")] == [
            {"cpus": 2},
            [],
            False,
        ]
        assert admin.ports_of(node)["52:54:00:00:00:01"]["local_link_connection"] == {}
        assert (admin.get("/v1/introspection/old")["state"], admin.get("/v1/outliers")["outliers"]) == (
            "finished",
            [],
        )
        until(lambda: admin.get("/placement/resource_providers")["resource_providers"])
        admin.post("/v1/introspection/old/data/unprocessed")
        assert admin.inspected("old")["properties"]["cpus"] == 4


def test_jobs_of_the_fifth_schema_come_through_whole_even_if_the_migration_is_repeated(
    empty, tmp_path, database_url
):
    migrate(empty, "0005")
    host, job = (f"11111111-2222-3333-4444-55555555555{number}" for number in range(2))
    moment, states = datetime.now(UTC), {"a": {"result": False}}
    asked = {
        "uuid": job,
        "target": "*",
        "sls": ["a", "b"],
        "test": True,
        "tree_digest": "d",
        "created_at": moment,
    }
    ended = {
        "status": "failed",
        "total": 1,
        "changed": 0,
        "failed": 1,
        "states": states,
        "finished_at": moment,
    }
    insert(
        empty,
        [
            ("resource_providers", {"uuid": host, "name": "h", "generation": 1, "root_uuid": host}),
            ("root_stamps", {"root_uuid": host, "stamp": 0, "revision": 0}),
            (
                "hosts",
                {
                    "uuid": host,
                    "name": "h",
                    "enabled": True,
                    "up": True,
                    "work_version": 0,
                    "joined_at": moment,
                },
            ),
            ("heartbeats", {"host_uuid": host, "seen_at": moment}),
            ("state_trees", {"digest": "d", "manifest": {"base": {}}}),
            ("state_jobs", asked),
            ("state_results", {"job_uuid": job, "host_uuid": host, **ended}),
        ],
    )
    migrate_but_for_the_stamp(empty, "0006")
    with closing(Site(tmp_path, database_url)) as site:
        shown = site.admin.job(job)
        assert (shown["function"], shown["arguments"]) == ("state.apply", ["a,b", "test=True"])
        assert site.admin.result(job, "h")["states"] == states
