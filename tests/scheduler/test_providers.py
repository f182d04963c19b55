"""The Placement API where it meets hosts, devices, nodes and servers. Its own suite covers the rest."""

import uuid

from scheduler.tables import inventories, ledger_counter, root_stamps
from tests.harness.api import H100
from tests.harness.waiting import until

PROVIDERS = "/placement/resource_providers"
OWNER = {"project_id": "p", "user_id": "u", "consumer_generation": None, "consumer_type": "JOB"}


def test_an_operators_edits_outlast_a_hosts_reports_and_kept_providers_stay_put(admin):
    host = admin.add_host("h", cpus=4, gpus=[H100])
    root, gpu = (f"{PROVIDERS}/{each['uuid']}" for each in admin.get(PROVIDERS)["resource_providers"])
    admin.put("/placement/traits/CUSTOM_MINE"), admin.put("/placement/resource_classes/CUSTOM_LICENCE")
    for path in (root, gpu):
        held = admin.get(f"{path}/traits")
        admin.put(f"{path}/traits", held | {"traits": [*held["traits"], "CUSTOM_MINE"]})
    admin.put(f"{root}/inventories/VCPU", admin.get(f"{root}/inventories/VCPU") | {"allocation_ratio": 3.0})
    admin.post(f"{root}/inventories", {"resource_class": "CUSTOM_LICENCE", "total": 2})
    host.put(
        "/placement/agent/capacity", {"cpus": 8, "memory_mb": 2048, "disk_gb": 99, "architecture": "x86_64"}
    )
    host.report_gpus([H100])
    assert admin.get(f"{root}/traits")["traits"] == ["CUSTOM_MINE", "HW_ARCH_X86_64"]
    assert "CUSTOM_MINE" in admin.get(f"{gpu}/traits")["traits"]
    assert (admin.free("h", "VCPU"), admin.free("h", "CUSTOM_LICENCE"), admin.free("h", "MEMORY_MB")) == (
        24,
        2,
        1536,
    )
    for method, path, body in (
        ("DELETE", root, None),
        ("PUT", root, {"name": "x"}),
        ("DELETE", f"{gpu}/inventories", None),
    ):
        assert "stands for a" in admin.refusal(409, method, path, body)
    assert "reserve all of it" in admin.refusal(409, "DELETE", f"{root}/inventories/VCPU")
    server = admin.decided(admin.create_server(admin.flavor("f", specs={"resources:CUSTOM_LICENCE": "1"})))[
        "id"
    ]
    assert admin.get(f"/placement/allocations/{server}")["consumer_type"] == "INSTANCE"
    assert "is a server" in admin.refusal(
        409, "PUT", f"/placement/allocations/{server}", OWNER | {"allocations": {}}
    )


def test_a_free_node_is_given_out_once_whichever_api_asks(admin):
    node = admin.enrol("n", resource_class="gold", power_interface="fake")
    admin.provision("n", "manage", "manageable"), admin.provision("n", "provide", "available")
    admin.put("/baremetal/v1/nodes/n/states/power", {"target": "power off"})
    admin.node_in("n", "available")
    assert admin.hosts_for({"CUSTOM_GOLD": 1}) == [node["uuid"]]
    path = "/baremetal/v1/allocations"
    path += "/" + admin.post(path, {"resource_class": "gold"})["uuid"]
    assert "1 are claimed through the scheduler" in until(lambda: admin.get(path)["last_error"])
    change = [{"op": "replace", "path": "/resource_class", "value": "silver"}]
    assert "claimed as CUSTOM_GOLD" in admin.refusal(409, "PATCH", "/baremetal/v1/nodes/n", change)


def test_decisions_follow_a_provider_that_is_moved_renamed_or_deleted(admin):
    first, second = (admin.add_provider(name, {"VCPU": 1}) for name in ("first", "second"))
    card = admin.add_provider("card", {"CUSTOM_OLD": 2}, parent_provider_uuid=first)
    consumer = f"/placement/allocations/{uuid.uuid4()}"
    admin.put(consumer, OWNER | {"allocations": {card: {"resources": {"CUSTOM_OLD": 1}}}})

    def busy_host_with(name):
        return admin.hosts_for({name: 1}, dry_run=True, extra_specs={"capabilities:num_instances": "== 1"})

    assert busy_host_with("CUSTOM_OLD") == ["first"]
    admin.put(f"{PROVIDERS}/{card}", {"name": "card", "parent_provider_uuid": second})
    admin.put(
        "/placement/resource_classes/CUSTOM_OLD",
        {"name": "CUSTOM_NEW"},
        headers={"OpenStack-API-Version": "placement 1.6"},
    )
    assert busy_host_with("CUSTOM_NEW") == ["second"]
    admin.put(f"{PROVIDERS}/{card}", {"name": "alone", "parent_provider_uuid": None})
    assert busy_host_with("CUSTOM_NEW") == ["alone"]
    admin.delete(consumer), admin.delete(f"{PROVIDERS}/{card}")
    assert admin.schedule({"CUSTOM_NEW": 1}, 409)["explanation"]["hosts"] == 2


def test_a_database_that_went_back_in_time_is_read_afresh(site, admin):
    admin.add_provider("p", {"VCPU": 1})
    admin.schedule({"VCPU": 1}, dry_run=True)
    with site.runtime.db.write() as conn:
        conn.execute(ledger_counter.update().values(count=0))
        conn.execute(root_stamps.delete())
    assert admin.schedule({"VCPU": 1}, 409)["explanation"]["hosts"] == 0


def test_a_snapshot_that_promises_too_much_is_stopped_by_the_database_and_heals(site, admin):
    large = admin.add_provider("large", {"VCPU": 9})
    admin.add_provider("small", {"VCPU": 1})
    assert admin.hosts_for({"VCPU": 1}, dry_run=True) == ["large"]
    with site.runtime.db.write() as conn:
        conn.execute(inventories.update().filter_by(provider_uuid=large).values(used=9))
    assert admin.hosts_for({"VCPU": 1}) == ["small"]


def test_moving_allocations_by_hand_cannot_break_a_groups_rule(admin):
    admin.add_provider("a", {"VCPU": 9}), admin.add_provider("b", {"VCPU": 9})
    admin.post("/placement/groups", {"name": "g", "policy": "anti-affinity"})
    first, second = admin.schedule({"VCPU": 1}, count=2, hints={"group": "g"})["placements"]
    moves = {
        one["consumer_uuid"]: OWNER | {"consumer_generation": 1, "allocations": other["allocations"]}
        for one, other in ((first, second), (second, first))
    }
    path = f"/placement/allocations/{first['consumer_uuid']}"
    assert "anti-affinity rule of the group g" in admin.refusal(
        409, "PUT", path, moves[first["consumer_uuid"]]
    )
    admin.post("/placement/allocations", moves, expect=204)


def test_a_project_sees_its_own_usage_and_errors_stay_text_in_a_browser(site, admin):
    admin.add_provider("p", {"VCPU": 8})
    member = site.add_user("ada", "reader", "lab")
    lab = next(each["id"] for each in admin.get("/identity/v3/projects")["projects"] if each["name"] == "lab")
    admin.schedule({"VCPU": 2}, count=2, project_id=lab, consumer_type="JOB")
    assert member.get(f"/placement/usages?project_id={lab}") == {
        "usages": {"JOB": {"VCPU": 4, "consumer_count": 2}}
    }
    member.get("/placement/usages?project_id=other", expect=403)
    page = admin.refusal(404, "GET", "/placement/<script>", headers={"Accept": "text/html"})
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
