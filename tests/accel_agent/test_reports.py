"""What the server makes of a host's reports: identity, absence and health."""

import sqlalchemy as sa

from tests.harness.api import H100, L4, gpu_report
from tests.harness.commands import rackwright
from tests.harness.waiting import until

DEVICES = "/accelerator/v2/devices"
ONE_GPU = {"resources:PGPU": 1}


def statuses(admin, host):
    return [(each["product_id"], each["status"]) for each in admin.devices(host)]


def serve(admin, host, *groups):
    flavor = admin.flavor(f"for-{host}", *groups or [ONE_GPU])
    return admin.decided(admin.create_server(flavor, f"job-of-{host}", host=host))["id"]


def test_a_report_fills_the_ledger_and_one_that_changes_nothing_writes_nothing(shared_site, admin, name):
    host, statements = admin.add_host(name), []
    report = [gpu_report(0, H100, serial="S0", facts={"details": {"memory_mb": "81559"}}), gpu_report(1, L4)]
    host.report(*report)
    query = {"filters.field": "hostname", "filters.value": name}
    first, _ = admin.get("/accelerator/v2/deployables", params=query)["deployables"]
    provider = f"/placement/resource_providers/{first['rp_uuid']}"
    assert (first["name"], admin.get(provider)["parent_provider_uuid"]) == (
        f"{name}_0000:10:00.0",
        admin.host(name)["uuid"],
    )
    assert admin.get(f"{provider}/traits")["traits"] == ["CUSTOM_NVIDIA_2330", "OWNER_CYBORG"]
    for attribute in ('{"rc": "PGPU"}', '{"trait0": "CUSTOM_NVIDIA_2330"}', '{"memory_mb": "81559"}'):
        assert attribute in first["attributes_list"]

    def note(conn, cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        host.report(*report)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert any("deployables" in each for each in statements)
    writes = [each.split()[:3] for each in statements if each.startswith(("INSERT", "UPDATE", "DELETE"))]
    assert [each for each in writes if not {"ledger_counter", "tasks", "heartbeats"} & set(each)] == []


def test_a_device_that_vanishes_is_withheld_and_kept_until_it_returns(admin, name):
    host = admin.add_host(name, gpus=[H100, H100])
    server = serve(admin, name)
    host.report()
    assert (statuses(admin, name), admin.free(name, "PGPU")) == ([(H100, "missing")] * 2, 0)
    assert f"is missing and is no longer offered. It is held by {server}." in admin.story(name)
    assert "Its GPU 10de:2330 at 0000:10:00.0 is missing" in admin.story(f"job-of-{name}")
    assert [arq["state"] for arq in admin.arqs(server)] == ["Bound"]
    assert server in admin.refusal(409, "DELETE", f"{DEVICES}/{admin.devices(name)[0]['uuid']}")
    host.report_gpus([H100, H100])
    assert (statuses(admin, name), admin.free(name, "PGPU")) == ([(H100, "enabled")] * 2, 1)


def test_a_swapped_card_is_a_new_device_and_the_old_one_can_be_forgotten(admin, name):
    host = admin.add_host(name)
    host.report(gpu_report(0, H100, serial="old"), gpu_report(1, H100))
    host.report(gpu_report(0, H100, serial="new"), gpu_report(1, L4))
    assert statuses(admin, name) == [(H100, "missing"), (H100, "missing"), (H100, "enabled"), (L4, "enabled")]
    assert [unit["name"] for unit in admin.units(name)[2:]] == [
        f"{name}_0000:10:00.0",
        f"{name}_0000:11:00.0",
    ]
    gone, _, present, _ = (each["uuid"] for each in admin.devices(name))
    assert "would come back" in admin.refusal(409, "DELETE", f"{DEVICES}/{present}")
    admin.delete(f"{DEVICES}/{gone}", expect=204)
    assert len(admin.devices(name)) == 3


def test_identity_survives_renumbering_by_the_route_and_moving_by_the_serial(admin, name):
    host = admin.add_host(name)
    host.report(gpu_report(0, H100), gpu_report(1, H100), gpu_report(2, H100, serial="S"))
    server, before = serve(admin, name), admin.devices(name)
    host.report(
        gpu_report(0, H100, address="0000:11:00.0"),
        gpu_report(1, H100, address="0000:10:00.0"),
        gpu_report(7, H100, serial="S"),
    )
    after = admin.devices(name)
    assert [each["uuid"] for each in after] == [each["uuid"] for each in before]
    assert [each["address"] for each in after] == ["0000:11:00.0", "0000:10:00.0", "0000:17:00.0"]
    assert [unit["name"] for unit in admin.units(name)] == [f"{name}_{each['address']}" for each in after]
    assert admin.arqs(server)[0]["attach_handle_info"]["bus"] == "11"


def test_the_same_bus_in_two_domains_is_two_devices(admin, name):
    addresses = ["0000:00:00.0", "0001:00:00.0", "10001:00:00.0"]
    admin.add_host(name).report(*(gpu_report(n, H100, address=each) for n, each in enumerate(addresses)))
    handles = [arq["attach_handle_info"] for arq in admin.arqs(serve(admin, name, {"resources:PGPU": 3}))]
    assert sorted(each["domain"] for each in handles) == ["0000", "0001", "10001"]


def test_a_device_that_is_wrongly_reported_is_left_out_and_hides_no_other(admin, name):
    lies = [
        {"resource_class": "VCPU"},
        {"traits": ["HW_CPU_X86_AVX2"]},
        {"handle": {"variables": {"A": "$(b)"}}},
    ]
    admin.add_host(name).report(
        *(gpu_report(n, H100, unit=lie) for n, lie in enumerate(lies)), 7, gpu_report(5, L4)
    )
    assert statuses(admin, name) == [(L4, "enabled")]
    assert "0000:10:00.0 is left out. units.0.resource_class: this is not a class of device" in admin.story(
        name
    )


def test_a_host_cannot_pile_up_devices_over_many_reports(admin, name, monkeypatch):
    monkeypatch.setattr("accel_agent.reports.MOST_MISSING", 2)
    host = admin.add_host(name)
    for slot in range(6):
        host.report(gpu_report(slot, H100))
    assert [each["address"][5:7] for each in admin.devices(name)] == ["13", "14", "15"]


def test_a_fault_quarantines_a_device_until_it_is_cleared(admin, name):
    host = admin.add_host(name)

    def report(*faults):
        host.report(
            gpu_report(0, H100, serial="GPU-1", facts={"slot": "4"}, faults=faults), gpu_report(1, H100)
        )

    report()
    server, xid = serve(admin, name), {"id": "xid 1", "message": "Xid 79"}
    report(xid)
    report()  # As after a reboot.
    path = f"{DEVICES}/{admin.devices(name)[0]['uuid']}"
    assert f"(slot 4, serial GPU-1) is quarantined: Xid 79. It is held by {server}." in admin.story(name)
    admin.delete(f"/compute/v2.1/servers/{server}"), host.confirm()
    assert (admin.get(path)["status"], admin.free(name, "PGPU")) == ("quarantined", 1)
    assert "accelerators clear" in admin.refusal(409, "POST", f"{path}/enable")

    report(xid, {"id": "probe", "message": "it hangs", "lasting": True})
    assert "is still broken: it hangs" in admin.refusal(409, "POST", f"{path}/clear")
    report(xid)
    admin.post(f"{path}/clear", expect=204)
    report(xid)
    assert admin.free(name, "PGPU") == 2
    report(xid, xid | {"id": "xid 2"})
    assert admin.free(name, "PGPU") == 1
    admin.post(f"{path}/clear")
    report(), report(xid)  # A reset has started its counters again.
    assert admin.free(name, "PGPU") == 1


def test_a_device_that_keeps_vanishing_is_quarantined(admin, name):
    host, seen = admin.add_host(name, gpus=[H100]), []
    for _ in range(3):
        host.report(), host.report_gpus([H100])
        seen += statuses(admin, name)
    assert [status for _, status in seen] == ["enabled", "enabled", "quarantined"]
    assert admin.units(name)[0]["unavailable"] == "it is quarantined: it vanished 3 times in 24 hours"


def test_a_busy_gpu_is_not_offered_and_a_degraded_one_is_with_a_warning(admin, name):
    host = admin.add_host(name)
    slow = gpu_report(1, H100, facts={"degraded": "its link has 4 of 16 lanes"})
    host.report(gpu_report(0, H100, unit={"withheld": "processes are running on it"}), slow)
    assert admin.free(name, "PGPU") == 1
    assert "is not offered, because processes are running on it" in (story := admin.story(name))
    assert "is degraded: its link has 4 of 16 lanes" in story
    host.report(gpu_report(0, H100), slow)
    assert admin.free(name, "PGPU") == 2


def test_a_card_that_is_divided_while_held_is_not_counted_twice(admin, name):
    host = admin.add_host(name, gpus=[H100])
    server, whole = serve(admin, name), gpu_report(0, H100)
    parts = [whole["units"][0] | {"part": f"MIG-{n}", "resource_class": "CUSTOM_MIG"} for n in range(2)]
    host.report(whole | {"units": parts})
    assert (admin.free(name, "PGPU"), admin.free(name, "CUSTOM_MIG")) == (0, 0)
    admin.delete(f"/compute/v2.1/servers/{server}"), host.confirm()
    until(lambda: admin.free(name, "CUSTOM_MIG"), limit=30)
    assert (admin.free(name, "PGPU"), admin.free(name, "CUSTOM_MIG")) == (None, 2)


def test_disabling_reserves_exactly_that_device(admin, name):
    host = admin.add_host(name)
    first = gpu_report(0, H100)  # Its two units put the ids of devices and of deployables out of step.
    first["units"] = [first["units"][0] | {"part": f"vf{n}"} for n in range(2)]
    host.report(first, gpu_report(1, L4))
    device = admin.devices(name)[1]
    admin.post(f"{DEVICES}/{device['uuid']}/disable", expect=204)
    host.report(first, gpu_report(1, L4))
    inventories = (
        f"/placement/resource_providers/{unit['provider_uuid']}/inventories/PGPU"
        for unit in admin.units(name)
    )
    assert [admin.get(path)["reserved"] for path in inventories] == [0, 0, 1]
    assert admin.get(f"{DEVICES}/{device['uuid']}")["status"] == "maintaining"
    assert "status" not in admin.get(
        f"{DEVICES}/{device['uuid']}", headers={"OpenStack-API-Version": "accelerator 2.2"}
    )
    admin.post(f"{DEVICES}/{device['uuid']}/enable", expect=204)
    assert admin.free(name, "PGPU") == 3


def test_an_operators_attribute_outlasts_reports(admin, name):
    host, path = admin.add_host(name, gpus=[H100]), "/accelerator/v2/attributes"
    body = {"deployable_id": admin.units(name)[0]["uuid"], "key": "owner", "value": "<lab>"}
    made = admin.post(path, body, expect=201)
    admin.post(path, body, expect=409)
    host.report(gpu_report(0, H100, serial="S"))
    listed = {
        each["key"]: each
        for each in admin.get(path, params={"deployable_id": made["deployable_id"]})["attributes"]
    }
    assert (listed["owner"], listed["serial"]["value"]) == (made, "S")
    assert "would come back" in admin.refusal(409, "DELETE", f"{path}/{listed['rc']['uuid']}")
    admin.delete(f"{path}/{made['uuid']}", expect=204)
    admin.get(f"{path}/{made['uuid']}", expect=404)


def test_the_commands_list_problems_clear_and_forget(shared_site, admin, name):
    def command(*words):
        return rackwright("accelerators", *words, "--state-dir", shared_site.state_dir).stdout

    host, fault = admin.add_host(name, gpus=[L4, L4]), {"id": "a", "message": "Xid 79"}
    host.report(gpu_report(0, H100), gpu_report(1, L4, faults=[fault]))
    problems = command("list", "--problems", "--host", name).splitlines()[1:]
    assert [line.partition("because ")[2].strip() for line in problems] == [
        "it is missing",
        "it is quarantined: Xid 79",
    ]
    command("forget", name, "10:00.0"), command("clear", admin.devices(name)[0]["uuid"])
    assert statuses(admin, name) == [(L4, "enabled"), (H100, "enabled")]
