"""Quotas, usage and the audit."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from accel_agent.tables import arqs
from compute_api import tables
from scheduler.tables import allocations
from tests.compute_api.clouds import COMPUTE, CONFIG, Cloud
from tests.harness.commands import rackwright

pytestmark = pytest.mark.slow


def furnished(cloud):
    cloud.add("a", gpus=4), cloud.add("b", gpus=4)
    cloud.admin.flavor("one", {"resources:PGPU": "1"})
    cloud.admin.flavor("two", specs={"resources:PGPU": "2"}, vcpus=4)
    return cloud.site.add_user("ada", "member", "lab")


def test_racing_requests_cannot_pass_a_gpu_quota_and_a_waiting_one_gets_in_later(cloud):
    ada = furnished(cloud)
    assert (
        "GPUs        0       3"
        in rackwright("quota", "lab", "--gpus", 3, "--state-dir", cloud.site.state_dir).stdout
    )
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: cloud.ask("one", user=ada, expect="any"), range(8)))
    cloud.work_until(lambda: not cloud.servers(status="BUILD"))
    assert all("Quota exceeded" in each["fault"]["message"] for each in cloud.servers(status="ERROR"))
    first, second, _ = (each["id"] for each in cloud.servers(status="ACTIVE"))
    assert "the project uses 3 of its 3" in cloud.ask("one", user=ada, expect=403)
    assert "Quota exceeded" in cloud.act(first, "resize", {"flavorRef": "two"}, user=ada, expect=403)
    cloud.act(first, "migrate")  # A move is not charged twice.
    waiting = cloud.queued(cloud.ask("one", user=ada, hints={"wait": 600}))
    cloud.delete(second), cloud.reach(waiting["id"], "ACTIVE")
    limits = ada.get(f"{COMPUTE}/limits")["limits"]["absolute"]
    assert (limits["maxTotalGPUs"], limits["totalGPUsUsed"], limits["totalCoresUsed"]) == (3, 3, 6)
    ada.get(f"{COMPUTE}/os-quota-sets/admin", expect=403)
    assert "already uses 3" in cloud.admin.refusal(
        400, "PUT", f"{COMPUTE}/os-quota-sets/lab", {"quota_set": {"gpus": 1}}
    )
    assert "Did you mean lab" in cloud.admin.refusal(404, "GET", f"{COMPUTE}/os-quota-sets/labs")


def test_usage_follows_resizes_outlasts_deletion_and_is_cut_to_the_period(cloud):
    ada = furnished(cloud)
    server, _ = cloud.build("one", user=ada), cloud.build(cloud.admin.flavor("plain"))
    cloud.act(server, "resize", {"flavorRef": "two"})
    cloud.reach(server, "VERIFY_RESIZE")
    cloud.delete(server)
    with cloud.site.runtime.db.write() as conn:
        for number, (start, end) in enumerate([(0, 4), (1, None), (4, 10)], 1):
            times = {
                "started_at": datetime(2026, 3, 1, start, tzinfo=UTC),
                "ended_at": end and datetime(2026, 3, 1, end, tzinfo=UTC),
            }
            conn.execute(tables.usage_periods.update().filter_by(id=number).values(times))
    period = (
        "--start",
        "2026-03-01T03:00+01:00",
        "--end",
        "2026-03-01T07:00",
        "--state-dir",
        cloud.site.state_dir,
    )
    rows = json.loads(rackwright("usage", "--json", *period).stdout)
    assert [
        (
            *(row[key] for key in ("project", "user", "gpu_hours", "cpu_hours", "memory_gib_hours")),
            bool(row["model"]),
        )
        for row in rows
    ] == [
        ("admin", "admin", 0, 10, 5, False),
        ("lab", "ada", 2 + 6, 4 + 12, 5, True),
    ]
    assert rackwright("usage", "--by", "user", *period).stdout.splitlines()[-1].split() == [
        "Total",
        "8.00",
        "26.00",
        "10.00",
    ]
    assert [each["user"] for each in ada.get(f"{COMPUTE}/usage")["usage"]] == ["ada"]
    ada.get(f"{COMPUTE}/usage?project=admin", expect=403)


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (allocations.delete().filter_by(resource_class="PGPU"), "but has"),
        (arqs.delete(), "allocated, but not bound"),
        (tables.stays.delete(), "no server accounts for that"),
        (tables.quotas.update().values(gpus=7), "counts 7 gpus, but its servers have 1"),
    ],
    ids=["allocation", "binding", "stay", "quota"],
)
def test_the_audit_finds_what_was_changed_behind_its_back(start_site, damage, finding):
    furnished(cloud := Cloud(start_site(CONFIG)))
    cloud.build("one")
    assert cloud.audit() == {
        "checked": {"servers": 1, "allocations": 4, "bindings": 1},
        "problems": [],
        "unreleased": [],
    }
    with cloud.site.runtime.db.write() as conn:
        conn.execute(damage)
    assert finding in rackwright("audit", "--state-dir", cloud.site.state_dir, expect=1).stdout
