"""rackwright host drain, explain and flavor suggest."""

import json

import pytest

from tests.compute_api.clouds import CONFIG, HOST, Cloud
from tests.harness.commands import rackwright

pytestmark = pytest.mark.slow


@pytest.fixture
def database_url():
    return ""


@pytest.fixture
def cloud(start_site):
    made = Cloud(start_site(CONFIG))
    made.add("a", gpus=2), made.add("b", gpus=2)
    return made


def test_a_drain_moves_what_can_move_and_waits_for_the_rest(cloud, spawn):
    def drain(*options):
        daemon = spawn("host", "drain", "a", "--state-dir", cloud.site.state_dir, *options)
        cloud.work_until(lambda: daemon.process.poll() is not None)
        return daemon.process.returncode, daemon.output

    cloud.admin.flavor("cpu"), cloud.admin.flavor("gpu", {"resources:PGPU": 1})
    kinds = {"live": "cpu", "stopped": "gpu", "passed": "gpu", "lease": "cpu"}
    ids = {
        name: cloud.build(flavor, name=name, guest=name != "lease", host="a")
        for name, flavor in kinds.items()
    }
    cloud.act(ids["stopped"], "os-stop"), cloud.reach(ids["stopped"], "SHUTOFF")
    claim = cloud.admin.schedule({"VCPU": 1}, host="a")["placements"][0]["consumer_uuid"]

    status, said = drain("--deadline", "8s")
    assert (status, cloud.admin.host("a")["disabled_reason"]) == (1, "for a drain")
    assert {each["name"]: (each[HOST], each["status"]) for each in cloud.servers()} == {
        "live": ("b", "ACTIVE"),
        "stopped": ("b", "SHUTOFF"),
        "passed": ("a", "ACTIVE"),
        "lease": ("a", "ACTIVE"),
    }
    for line in (
        "live: now on b",
        "waiting for its lease to end",
        "--cold would restart it",
        "not empty after 8s",
    ):
        assert line in said

    cloud.delete(ids["lease"])
    status, said = drain("--cold", "--deadline", "8s")
    assert (status, "passed: now on b" in said, f"consumer {claim}" in said) == (1, True, True)
    cloud.admin.delete(f"/placement/allocations/{claim}")
    assert drain() == (0, "a is empty.\nTo use it again: rackwright host enable a\n")


def test_explain_says_why_a_server_is_where_it_is_or_nowhere(cloud):
    def explain(name, **more):
        done = rackwright("explain", name, "--state-dir", cloud.site.state_dir, **more)
        return " ".join((done.stdout + done.stderr).split())

    cloud.admin.flavor("two", {"resources:PGPU": 2}), cloud.admin.flavor("three", {"resources:PGPU": 3})
    cloud.build(
        "two", name="placed", user=cloud.site.add_user("ada", "member", "lab"), availability_zone="nova"
    )
    (
        cloud.reach(cloud.ask("three", name="nowhere"), "ERROR"),
        cloud.queued(cloud.ask("three", name="later", hints={"wait": 60})),
    )
    assert all(
        part in explain("placed")
        for part in ("is ACTIVE", "2 of 2 hosts fit", "Devices: 0000:10:00.0, 0000:11:00.0")
    )
    assert all(part in explain("nowhere") for part in ("is ERROR", "2 without 3 free PGPU", "Nearest miss:"))
    assert "The nearest miss" not in explain("nowhere")
    assert "Queue: Place 1, priority 0" in explain("later")
    assert "There is no server absent" in explain("absent", expect=1)


def test_suggested_flavors_fill_the_hosts_with_nothing_stranded(cloud):
    suggest = "flavor", "suggest", "--json", "--state-dir", cloud.site.state_dir
    made = json.loads(rackwright(*suggest, "--create").stdout)
    assert [(each["vcpus"], each["group"] and each["group"]["resources:PGPU"]) for each in made] == [
        (8, "1"),
        (16, "2"),
        (2, None),
        (8, None),
    ]
    assert all(each["exists"] for each in json.loads(rackwright(*suggest, "--create").stdout))
    ids = {each["name"]: each["id"] for each in cloud.admin.get("/compute/v2.1/flavors")["flavors"]}
    cloud.build(ids[made[1]["name"]]), cloud.build(ids[made[0]["name"]], min_count=2)
    assert (cloud.used("PGPU"), cloud.used()) == ({"a": 2, "b": 2}, {"a": 16, "b": 16})
