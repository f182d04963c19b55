import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from scheduler.deciding.decider import Decider
from scheduler.decisions import Request
from scheduler.ledger.consumers import Consumer
from scheduler.snapshot import loading
from tests.harness.api import H100, L4
from tests.harness.waiting import until
from tests.scheduler import fleets


def test_a_claim_is_seen_in_the_ledger_and_released(admin):
    admin.add_host("h", gpus=[H100, L4])
    [placed] = admin.schedule(
        {"VCPU": 2, "PGPU": 1}, required_traits=["CUSTOM_NVIDIA_27B8", "HW_CPU_X86_AVX2"]
    )["placements"]
    root, _, l4 = (each["uuid"] for each in admin.get("/placement/resource_providers")["resource_providers"])
    assert placed["allocations"] == {root: {"resources": {"VCPU": 2}}, l4: {"resources": {"PGPU": 1}}}
    path = f"/placement/allocations/{placed['consumer_uuid']}"
    assert admin.get(path)["allocations"][l4]["resources"] == {"PGPU": 1}
    assert admin.get(f"/placement/resource_providers/{root}/usages")["usages"] == {
        "VCPU": 2,
        "MEMORY_MB": 0,
        "DISK_GB": 0,
    }
    admin.delete(path, expect=204)
    admin.delete(path, expect=404)
    assert len(admin.schedule({"VCPU": 16, "PGPU": 2})["placements"][0]["allocations"]) == 3


def test_a_refusal_counts_the_hosts_that_each_constraint_removed(admin):
    assert "none has joined" in str(admin.schedule({"VCPU": 1}, 409))
    admin.add_host("far", gpus=[H100] * 8, zone="west")
    admin.add_host("off", gpus=[H100] * 8, zone="east", enable=False)
    admin.add_host("plain", zone="east")
    admin.add_host("near", gpus=[H100] * 3, zone="east")
    reply = admin.schedule({"VCPU": 1, "PGPU": 4}, 409, availability_zone="east")
    summary = "No host fits. Ruled out: 1 outside zone east; 1 not enabled; "
    summary += "2 without 4 free PGPU (the most on one is 3)."
    assert reply["errors"][0]["detail"] == reply["explanation"]["summary"] == summary
    assert [(step["constraint"], step["left"]) for step in reply["explanation"]["steps"]] == [
        ("zone", 3),
        ("ComputeFilter", 2),
        ("PGPU", 0),
    ]


def test_a_gang_is_all_or_nothing_and_a_dry_run_claims_nothing(admin):
    admin.add_host("a"), admin.add_host("b")
    assert "Only 4 of 5 fit" in admin.schedule({"VCPU": 8}, 409, count=5)["explanation"]["summary"]
    assert [
        each["consumer_uuid"] for each in admin.schedule({"VCPU": 8}, count=4, dry_run=True)["placements"]
    ] == [None] * 4
    assert admin.free("a", "VCPU") == admin.free("b", "VCPU") == 16
    assert Counter(each["host"] for each in admin.schedule({"VCPU": 8}, count=4)["placements"]) == {
        "a": 2,
        "b": 2,
    }


@pytest.mark.parametrize(("multiplier", "winner", "ram_score"), [(1, "roomy", 1.0), (-2, "tight", -0.5)])
def test_weighers_scale_from_zero_to_the_best_and_are_multiplied(start_site, multiplier, winner, ram_score):
    admin = start_site(
        f"[DEFAULT]\nreserved_host_memory_mb = 0\n[filter_scheduler]\nram_weight_multiplier = {multiplier}\n"
    ).admin
    admin.add_host("tight", memory_mb=1000)
    admin.add_host("roomy", memory_mb=4000)
    [placed] = admin.schedule({"VCPU": 1})["placements"]
    assert (placed["host"], {name: score for name, score in placed["scores"].items() if score}) == (
        winner,
        {"ram": ram_score, "cpu": 1.0, "disk": 1.0},
    )


def test_ties_are_spread(admin):
    admin.add_host("a"), admin.add_host("b")
    assert {admin.schedule({"VCPU": 1}, dry_run=True)["placements"][0]["host"] for _ in range(40)} == {
        "a",
        "b",
    }


def test_racing_claims_fill_the_capacity_exactly(admin):
    for name in "abc":
        admin.add_host(name, gpus=[H100] * 4)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: admin.schedule({"PGPU": 1}, "any"), range(20)))
    taken = [
        provider
        for reply in replies
        for placed in reply.get("placements", [])
        for provider in placed["allocations"]
    ]
    assert len(taken) == len(set(taken)) == 12


def test_only_changed_hosts_are_read_again(admin, monkeypatch):
    admin.add_host("a"), admin.add_host("b")
    admin.schedule({"VCPU": 99}, 409)
    changed, load, loaded = (
        admin.patch("/placement/hosts/b", {"enabled": False})["uuid"],
        loading.trees,
        [],
    )
    monkeypatch.setattr(loading, "trees", lambda conn, uuids: loaded.extend(uuids) or load(conn, uuids))
    for _ in range(2):
        assert "1 not enabled" in str(admin.schedule({"VCPU": 99}, 409))
    assert loaded == [changed]


def test_the_database_has_the_last_word_on_a_stale_choice(site, admin):
    admin.add_host("h")

    def decide(*amounts):
        return Decider(site.runtime).propose([Request(resources={"VCPU": amount}) for amount in amounts])

    def claim(name, decision):
        with site.runtime.db.write() as conn:
            return fleets.claim(conn, Consumer(name, None, None), decision.placements[0])

    assert [(bool(each.placements), each.final) for each in decide(17, 10, 10)] == [
        (False, True),
        (True, True),
        (False, False),
    ]
    [first], [rival], [small], [late] = decide(10), decide(10), decide(1), decide(1)
    assert [claim("first", first), claim("rival", rival), claim("small", small)] == [True, False, True]
    admin.patch("/placement/hosts/h", {"enabled": False})
    assert (claim("late", late), admin.free("h", "VCPU")) == (False, 5)


def test_a_group_or_a_query_that_keeps_a_request_off_a_host_for_now_is_not_hopeless(start_site):
    site = start_site("[filter_scheduler]\nenabled_filters = JsonFilter,ServerGroupAffinityFilter\n")
    site.admin.add_host("a"), site.admin.add_host("b")
    group = site.admin.post("/placement/groups", {"name": "g", "policy": "affinity"})["uuid"]
    first = Request(resources={"VCPU": 1}, group_uuid=group, host="a")
    for terms in (
        {"host": "b", "group_uuid": group},
        {"host": "a", "hints": {"query": '["<", "$num_instances", 1]'}},
    ):
        second = Request(resources={"VCPU": 1}, earmarks=1, **terms)
        placed, refused = Decider(site.runtime).propose([first, second])
        assert (len(placed.placements), refused.placements, refused.is_hopeless) == (1, (), False)


def test_a_request_that_only_a_hosts_present_workloads_keep_off_is_not_hopeless(start_site):
    site = start_site(
        "[filter_scheduler]\nmax_io_ops_per_host = 2\nmax_instances_per_host = 2\n"
        "enabled_filters = IoOpsFilter,NumInstancesFilter,DifferentHostFilter,ServerGroupAntiAffinityFilter\n"
    )
    site.admin.add_host("h")
    group = site.admin.post("/placement/groups", {"name": "g", "policy": "anti-affinity"})["uuid"]
    first = Request(resources={"VCPU": 1}, group_uuid=group, consumer_uuid=str(uuid.uuid4()))

    def is_hopeless(**terms):
        second = Request(resources={"VCPU": 1}, earmarks=1, **terms)
        placed, refused = Decider(site.runtime).propose([first, second])
        assert (len(placed.placements), refused.placements, refused.earmarks) == (1, (), ())
        return refused.is_hopeless

    assert not is_hopeless(count=2)
    assert not is_hopeless(group_uuid=group)
    assert not is_hopeless(hints={"different_host": first.consumer_uuid})
    assert is_hopeless(count=3)
    assert is_hopeless(count=2, group_uuid=group)


def test_new_ratios_reach_hosts_that_have_already_reported(site, admin):
    admin.add_host("h")
    site.stop()
    site.start("[DEFAULT]\ncpu_allocation_ratio = 4\nreserved_host_cpus = 2\n")
    assert until(lambda: admin.free("h", "VCPU") == 56)
    # No workload outgrows the machine.
    assert "the most on one is 16" in str(admin.schedule({"VCPU": 17}, 409))
