"""Problems that operators have reported against Nova's scheduler and Placement."""

import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from rackwright_common.errors import Invalid
from scheduler.candidates import finding
from scheduler.candidates.query import Group, Query
from scheduler.deciding.decider import Decider
from scheduler.decisions import Gang, Labels, Request
from scheduler.ledger.consumers import Consumer
from scheduler.ledger.inventories import Inventory
from scheduler.tables import hosts as host_table
from tests.harness.site import load_config
from tests.harness.waiting import until
from tests.scheduler import fleets

SERVERS = "/compute/v2.1/servers"


def wide(name, devices, traits=lambda _: ()):
    return fleets.tree(name, ((), {}), *((traits(n), {"PGPU": (Inventory(1, 1), 0)}) for n in range(devices)))


def one_each(count, **terms):
    return Query({f"_{n}": Group((("PGPU", 1),)) for n in range(count)}, **terms)


def place(conf, trees, times, **resources):
    sitting = fleets.sitting(fleets.snapshot(trees), conf)
    gang = Gang(requests=(Request(resources=resources, is_server=False),))
    return [sitting.decide(gang).placements[0] for _ in range(times)]


def test_a_refused_server_names_the_constraint_and_only_admins_see_the_nearest_host(site, admin):
    admin.add_host("secret", cpus=4)
    admin.add_host("off", enable=False)
    admin.add_provider("bare", {"VCPU": 99})
    member, flavor = site.add_user("ada", "member", "lab"), admin.flavor("f", vcpus=8)
    fault = member.decided(server := member.create_server(flavor))["fault"]["message"]
    assert (
        fault == "No host fits. Ruled out: 1 without an agent; 1 not enabled; "
        "1 without 8 free VCPU (the most on one is 4)."
    )
    assert "The nearest miss is secret: without 8 free VCPU (it has 4)." in admin.story(server)


@pytest.mark.parametrize(
    ("devices", "groups", "ways"),
    [(8, 8, 1), (8, 4, 70), (8, 9, 0), (64, 64, 1), (64, 32, 1000), (21, 20, 21)],
)
@pytest.mark.parametrize("isolate", [False, True])
def test_equal_devices_are_never_permuted_and_the_limit_bounds_the_work(devices, groups, ways, isolate):
    found = finding.find(
        fleets.snapshot([wide("h", devices)]), one_each(groups, isolate=isolate, limit=1000), {}
    )
    assert len({frozenset(each.pattern.givers) for each in found}) == len(found) == ways


def test_a_limit_takes_one_candidate_from_each_tree_first():
    found = finding.find(fleets.snapshot([wide(f"h{n}", 8) for n in range(5)]), one_each(2, limit=7), {})
    assert [each.row for each in found] == [0, 1, 2, 3, 4, 0, 1]


def test_a_query_past_the_bounds_is_refused():
    with pytest.raises(Invalid, match="more than 71428 candidates"):
        finding.find(fleets.snapshot([wide(f"h{n}", 16) for n in range(9)]), one_each(7), {})
    # Thirty groups are all different, and twenty of them compete for nineteen devices.
    hosts = fleets.snapshot([wide("h", 40, lambda n: [f"T{n}", *["SCARCE"] * (n < 19)])])
    groups = {
        f"_{n}": Group((("PGPU", 1),), Labels(required=["SCARCE"] * (n < 20), forbidden=[f"T{n % 19}"]))
        for n in range(30)
    }
    with pytest.raises(Invalid, match="too complex"):
        finding.find(hosts, Query(groups, limit=1), {})


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({f"resources{n}": "PGPU:1" for n in range(1, 130)}, "at most 128 groups"),
        ({"resources": "VCPU:1", "required": ",".join(["HW_NUMA_ROOT"] * 257)}, "at most 256 names"),
    ],
)
def test_a_query_that_is_too_large_is_refused_before_any_search(shared_site, query, message):
    [error] = shared_site.admin.get("/placement/allocation_candidates", params=query, expect=400)["errors"]
    assert (error["code"], message in error["detail"]) == ("placement.too_complex", True)


def test_filters_come_before_any_limit(start_site):
    admin = start_site("[placement]\nmax_allocation_candidates = 1\n").admin
    admin.add_host("off", enable=False), admin.add_host("on", cpus=2)
    assert admin.hosts_for({"VCPU": 2}, dry_run=True) == ["on"]
    query = "/placement/allocation_candidates?resources=VCPU:2&root_required=!COMPUTE_STATUS_DISABLED"
    assert list(admin.get(query)["provider_summaries"]) == [admin.host("on")["uuid"]]


def test_a_group_is_checked_again_in_the_transaction_of_the_claim(site, admin):
    admin.add_host("h")
    group = admin.post("/placement/groups", {"name": "g", "policy": "anti-affinity"})["uuid"]
    [decision] = Decider(site.runtime).propose([Request(resources={"VCPU": 1}, group_uuid=group)])
    with site.runtime.db.write() as conn:
        both = [Consumer(name, None, None, group_uuid=group) for name in "ab"]
        assert [fleets.claim(conn, consumer, decision.placements[0]) for consumer in both] == [True, False]


def test_servers_created_at_once_count_each_others_picks(admin):
    admin.add_host("large", cpus=128, memory_mb=999_999), admin.add_host("a"), admin.add_host("b")
    admin.post("/placement/groups", {"name": "g", "policy": "anti-affinity"})
    body = {
        "server": {"name": "s", "flavorRef": admin.flavor("f"), "imageRef": "lease"},
        "os:scheduler_hints": {"group": "g"},
    }
    with ThreadPoolExecutor(4) as pool:
        created = list(pool.map(lambda _: admin.post(SERVERS, body)["server"]["id"], range(4)))
    assert Counter(admin.decided(each)["OS-EXT-SRV-ATTR:host"] for each in created) == dict.fromkeys(
        ["large", "a", "b", None], 1
    )


def test_the_allocations_of_a_move_change_hands_and_are_released_in_one_transaction(admin):
    """The ledger's part of migrations and resizes. A same-host resize holds only the larger size."""
    source, target = (admin.add_provider(name, {"VCPU": 4}) for name in ("source", "target"))
    server, migration = str(uuid.uuid4()), str(uuid.uuid4())

    def settle(expect=204, **holdings):
        body = {}
        for consumer, (provider, amount) in zip((server, migration), holdings.values(), strict=False):
            generation = admin.get(f"/placement/allocations/{consumer}").get("consumer_generation")
            body[consumer] = {
                "project_id": "p",
                "user_id": "u",
                "consumer_type": "JOB",
                "consumer_generation": generation,
            }
            body[consumer]["allocations"] = {provider: {"resources": {"VCPU": amount}}} if amount else {}
        admin.post("/placement/allocations", body, expect=expect)
        return [
            admin.get(f"/placement/resource_providers/{each}/usages")["usages"]["VCPU"]
            for each in (source, target)
        ]

    assert settle(server=(source, 3)) == [3, 0]
    assert settle(server=(source, 4)) == [4, 0]
    assert settle(409, server=(target, 5), migration=(source, 4)) == [4, 0]
    assert settle(server=(target, 4), migration=(source, 4)) == [4, 4]
    assert settle(server=(target, 0), migration=(source, 0)) == [0, 0]
    admin.delete(f"/placement/resource_providers/{source}")


def test_no_edit_through_either_api_moves_servers_across_zones_and_no_zone_holds_a_colon(admin):
    admin.add_host("h", zone="east")
    admin.decided(admin.create_server(admin.flavor("f")))
    path = f"/placement/resource_providers/{admin.host('h')['uuid']}/aggregates"
    assert "from zone east to nova" in admin.refusal(409, "PUT", path, admin.get(path) | {"aggregates": []})
    body = {"aggregate": {"name": "odd", "availability_zone": "a:b"}}
    assert "hold ':'" in admin.refusal(400, "POST", "/compute/v2.1/os-aggregates", body)


def test_a_hosts_own_clock_has_no_say_in_whether_it_is_up(admin):
    host = admin.add_host("h")
    joined = admin.host("h")["seen_at"]
    time.sleep(1.1)
    host.post(
        "/placement/agent/heartbeat",
        {"time": "2001-01-01T00:00:00Z"},
        headers={"Date": "Mon, 01 Jan 2001 00:00:00 GMT"},
    )
    assert until(lambda: admin.host("h")["seen_at"] > joined)
    assert admin.host("h")["up"]


def test_the_penalty_for_a_failed_build_expires_and_a_success_ends_it(site, admin):
    large, _, flavor = admin.add_host("large", cpus=64), admin.add_host("small"), admin.flavor("f")

    def build(error):
        admin.decided(admin.create_server(flavor, host="large"))
        assert (
            admin.schedule({"VCPU": 1}, host="large", dry_run=True)["placements"][0]["scores"]["io_ops"] == -1
        )
        large.confirm(error=error), large.confirm()
        return admin.hosts_for({"VCPU": 1}, dry_run=True)

    assert (build("No disk."), build(None), build("No disk.")) == (["small"], ["large"], ["small"])
    with site.runtime.db.write() as conn:
        then = conn.scalar(
            host_table.select().with_only_columns(host_table.c.failed_at).filter_by(name="large")
        )
        conn.execute(host_table.update().values(failed_at=then.replace(year=then.year - 1, day=1)))
    admin.patch("/placement/hosts/large", {"enabled": True})
    assert admin.hosts_for({"VCPU": 1}, dry_run=True) == ["large"]


@pytest.mark.parametrize(("by_percentage", "on_large"), [(False, 10), (True, 8)])
def test_weighing_by_percentage_does_not_stack_the_large_hosts(tmp_path, by_percentage, on_large):
    conf = load_config(tmp_path, "", f"[filter_scheduler]\nweigh_by_percentage = {by_percentage}\n")
    placed = place(
        conf, [fleets.plain("large", MEMORY_MB=400), fleets.plain("small", MEMORY_MB=100)], 10, MEMORY_MB=10
    )
    assert Counter(choice.host_name for choice in placed)["large"] == on_large


def test_equal_weights_do_not_send_requests_to_the_same_few_hosts(conf):
    placed = place(
        conf, [fleets.plain(f"h{n}", CUSTOM_UNWEIGHED=999) for n in range(20)], 200, CUSTOM_UNWEIGHED=1
    )
    assert len({choice.host_name for choice in placed}) == 20


def test_the_winners_score_is_given_for_each_weigher(conf):
    [choice] = place(
        conf, [fleets.plain("a", VCPU=8, MEMORY_MB=10), fleets.plain("b", VCPU=2, MEMORY_MB=20)], 1, VCPU=1
    )
    assert (choice.host_name, len(choice.scores)) == ("a", 10)
    assert {name: score for name, score in choice.scores.items() if score} == {"cpu": 1.0, "ram": 0.5}
