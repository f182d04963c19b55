"""/schedule as an outside launcher uses it, on providers that have no agent."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from scheduler.ledger.entries import Entries
from tests.harness.commands import rackwright


@pytest.fixture
def pool(shared_site):
    """Makes hosts that have a class of their own, so that tests do not see each other's."""
    admin, tag = shared_site.admin, uuid.uuid4().hex[:6]

    class Pool:
        key = f"CUSTOM_{tag.upper()}"

        def add(self, *totals, **more):
            names = [f"{tag}-{uuid.uuid4().hex[:4]}" for _ in totals]
            for name, total in zip(names, totals, strict=True):
                admin.add_provider(name, {self.key: total}, **more)
            return names

        def hosts(self, amount=1, **terms):
            return admin.hosts_for({self.key: amount}, **terms)

        def refusal(self, amount=1, status=409, **terms):
            return admin.schedule({self.key: amount}, status, **terms)["errors"][0]["detail"]

        def fits(self, **terms):
            return admin.post("/placement/schedule/capacity", {"resources": {self.key: 1}, **terms})["fits"]

    return Pool()


def test_a_key_claims_once_even_when_repeats_race(shared_site, pool):
    admin, _ = shared_site.admin, pool.add(10)
    with ThreadPoolExecutor(6) as threads:
        answers = list(
            threads.map(lambda _: admin.schedule({pool.key: 2}, idempotency_key=pool.key), range(6))
        )
    assert answers == [answers[0]] * 6
    assert (
        admin.post("/placement/schedule", {"resources": {pool.key: 2}}, headers={"Idempotency-Key": pool.key})
        == answers[0]
    )
    assert pool.fits() == 8
    assert "a different request" in pool.refusal(3, idempotency_key=pool.key)
    admin.delete(f"/placement/allocations/{answers[0]['placements'][0]['consumer_uuid']}")
    assert "has since been released" in pool.refusal(2, idempotency_key=pool.key)


def test_a_refusal_is_not_remembered_under_its_key(pool):
    pool.refusal(idempotency_key=pool.key)
    assert pool.add(1) == pool.hosts(idempotency_key=pool.key)


def test_a_failed_commit_leaves_nothing_on_the_snapshot(pool, monkeypatch):
    pool.add(1)
    with monkeypatch.context() as patch:
        patch.setattr(Entries, "write", lambda *_: 1 / 0)
        pool.refusal(status=500)
    assert (pool.fits(), len(pool.hosts()), pool.fits()) == (1, 1, 0)


def test_the_nearest_miss_fails_the_fewest_constraints_by_the_least(shared_site, pool):
    pool.add(9)
    _, nearest = pool.add(1, 3, traits=["HW_NUMA_ROOT"])
    pool.add(2, traits=["HW_NUMA_ROOT"])
    explanation = shared_site.admin.schedule({pool.key: 4}, 409, required_traits=["HW_NUMA_ROOT"])[
        "explanation"
    ]
    lack = {"constraint": pool.key, "lacking": f"without 4 free {pool.key}", "free": 3, "needed": 4}
    assert explanation["nearest_miss"] == {"host": nearest, "lacks": [lack]}
    assert sum(step["removed"] for step in explanation["steps"]) == explanation["hosts"]


def test_a_refusal_points_at_a_typo_a_misplaced_trait_or_the_host_that_was_named(shared_site, pool):
    admin, (named, _) = shared_site.admin, pool.add(1, 9)
    assert pool.refusal(availability_zone="noav").endswith("There is no zone noav. Did you mean nova?")
    assert admin.schedule({pool.key: 2}, 409, host=named)["explanation"]["nearest_miss"]["host"] == named
    assert "without the trait HW_NIC_SRIOV" in pool.refusal(
        image_properties={"trait:HW_NIC_SRIOV": "required"}
    )
    root = admin.get(f"/placement/resource_providers?name={named}")["resource_providers"][0]["uuid"]
    admin.add_provider(pool.key, {"FPGA": 1}, traits=[pool.key], parent_provider_uuid=root)
    assert f"{pool.key} is a trait of FPGA, which" in pool.refusal(required_traits=[pool.key])
    refusal = admin.schedule({"FPGA": 1}, 409, host=named, forbidden_traits=[pool.key])
    assert f"without 1 free FPGA to suit [not {pool.key}]" in refusal["explanation"]["summary"]


def test_unlike_members_inherit_what_they_do_not_set(shared_site, pool):
    admin, (big, small, outside) = shared_site.admin, pool.add(8, 2, 99)
    admin.rack(pool.key, big, small)
    members = [{"name": "head", "resources": {pool.key: 2}}, {"name": "worker", "count": 2}]
    placed = admin.schedule({pool.key: 4}, members=members, aggregates=[pool.key])["placements"]
    assert [(each["member"], each["host"]) for each in placed] == [
        ("head", small),
        ("worker", big),
        ("worker", big),
    ]
    assert pool.refusal(4, members=members, aggregates=[pool.key]).startswith("head: No host fits.")
    assert pool.hosts(forbidden_aggregates=[pool.key]) == [outside]


@pytest.mark.parametrize(
    ("policy", "most", "fits", "hosts"),
    [("anti-affinity", None, 3, 3), ("anti-affinity", 2, 5, 3), ("affinity", None, 4, 1)],
)
def test_a_group_holds_across_requests(shared_site, pool, policy, most, fits, hosts):
    admin, hints = shared_site.admin, {"group": pool.key}
    pool.add(1, 2, 4)
    admin.post("/placement/groups", {"name": pool.key, "policy": policy, "max_server_per_host": most})
    assert pool.fits(hints=hints) == fits
    placed = pool.hosts(count=3, hints=hints) + [pool.hosts(hints=hints)[0] for _ in range(fits - 3)]
    assert len(set(placed)) == hosts
    assert f"of the group {pool.key}" in pool.refusal(hints=hints)
    assert len(admin.get(f"/placement/groups/{pool.key}")["members"]) == fits
    admin.delete(f"/placement/groups/{pool.key}")
    assert pool.fits() == 7 - fits


def test_hints_name_other_consumers(shared_site, pool):
    first, second = pool.add(9, 9)
    other = shared_site.admin.schedule({pool.key: 1}, host=first)["placements"][0]["consumer_uuid"]
    assert pool.hosts(count=3, hints={"same_host": other}) == [first] * 3
    assert pool.hosts(count=3, hints={"different_host": [other]}) == [second] * 3
    assert pool.hosts(count=3, excluded_hosts=[second]) == [first] * 3


def test_disk_comes_from_a_sharing_provider(shared_site, pool):
    admin, shared = shared_site.admin, [str(uuid.uuid4())]
    storage = admin.add_provider(
        pool.key, {"DISK_GB": 25}, traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=shared
    )
    pool.add(9, 9, aggregates=shared), pool.add(9)
    placed = admin.schedule({pool.key: 1, "DISK_GB": 10}, count=2)["placements"]
    assert [each["allocations"][storage] for each in placed] == [{"resources": {"DISK_GB": 10}}] * 2
    assert "without 10 free DISK_GB (the most on one is 5)" in str(
        admin.schedule({pool.key: 1, "DISK_GB": 10}, 409)
    )


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"hints": {"same_hots": "x"}}, "hints.same_hots: no filter reads this. Did you mean same_host?"),
        (
            {"hints": {"query": "[]"}},
            "hints.query: this needs JsonFilter in [filter_scheduler] enabled_filters.",
        ),
        ({"hints": {"same_host": "web"}}, "hints.same_host: web is not the uuid"),
        ({"hints": {"group": "absent"}}, "hints.group: This project has no group absent."),
        ({"hints": {"build_near_host_ip": "10.0.0.1", "cidr": "/40"}}, "10.0.0.1/40, which is not a network"),
        (
            {"extra_specs": {"capabilities:free_ram_mb": ">= lots"}},
            "extra_specs.capabilities:free_ram_mb: >= needs a number",
        ),
        ({"extra_specs": {"capabilities:vcpus_total": "> 4"}}, "> is not an operator"),
        (
            {"members": [{}, {"aggregates": ["absent"]}]},
            "members.1.aggregates: there is no aggregate absent.",
        ),
        ({"extra_specs": {"accel:device_profile": "x"}}, "devices are asked for as resources"),
        (
            {"extra_specs": {"aggregate_instance_extra_specs:a": "b"}},
            "needs AggregateInstanceExtraSpecsFilter",
        ),
        ({"forbidden_traits": ["CUSTOM_ABSENT"]}, "forbidden_traits: There is no trait CUSTOM_ABSENT."),
        ({"excluded_hosts": ["absent"]}, "excluded_hosts: There is no host absent."),
        ({"required_traits": "HW_NUMA_ROOT"}, "required_traits: this must be a list."),
        (
            {"extra_specs": {"resources:PGPU": "65", "accel:nics": "nearest"}},
            "extra_specs.accel:nics: this adds 65 NICs. One workload may ask for at most 64 devices.",
        ),
        ({"pack_by": "shelf"}, "pack_by: no aggregate has the key shelf."),
        ({"spread_limit": 1}, "spread_limit: this needs spread_by."),
        ({"members": [{"count": 1000}, {}]}, "members: a gang may have at most 1000."),
    ],
)
def test_a_bad_request_is_a_400_that_names_the_cause(shared_site, terms, message):
    assert message in shared_site.admin.schedule({"VCPU": 1}, 400, **terms)["errors"][0]["detail"]


@pytest.mark.real
def test_the_commands(shared_site, pool, tmp_path):
    def run(*arguments, **more):
        return rackwright(*arguments, "--state-dir", shared_site.state_dir, **more)

    names = pool.add(4, 4)
    run("group", "create", pool.key, "--policy", "anti-affinity")
    assert run("schedule", f"{pool.key}=2", "--how-many").stdout.startswith("4 more would fit.")
    (file := tmp_path / "gang.yaml").write_text(f"\ufeffresources:\r\n  {pool.key}: 1\r\ncount: 9\r\n")
    placed = json.loads(
        run("schedule", "--file", file, "--count", 2, "--hint", f"group={pool.key}", "--json").stdout
    )
    assert sorted(each["host"] for each in placed["placements"]) == sorted(names)
    assert "anti-affinity  2        2" in run("group", "list").stdout
    refused = run("schedule", f"{pool.key}=4", expect=3).stderr
    assert f"without 4 free {pool.key} (it has 3)." in refused
    assert (
        "No allocations"
        in run("release", "absent", placed["placements"][0]["consumer_uuid"], expect=1).stderr
    )
    assert "valid integer" in run("schedule", "MEMORY_MB=64G", expect=2).stderr
    assert "(dry run)" in run("schedule", f"{pool.key}=4", "--dry-run").stdout
