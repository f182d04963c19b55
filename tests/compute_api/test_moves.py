"""Resizes, migrations and evacuations. Each `cloud` ends with an audit."""

import pytest

from rackwright_common.db import clock
from scheduler.tables import heartbeats
from tests.compute_api.clouds import COMPUTE, HOST, SERVERS

pytestmark = pytest.mark.slow

ONE_GPU = {"resources:PGPU": "1"}


@pytest.fixture
def pair(cloud):
    cloud.admin.flavor("small", vcpus=2), cloud.admin.flavor("large", vcpus=6)
    return cloud.add("a", gpus=2, cpus=8), cloud.add("b", gpus=2, cpus=8)


def test_a_resize_in_place_claims_the_larger_size_and_not_the_sum(cloud, pair):
    cloud.admin.flavor("whole", vcpus=8)
    server = cloud.build("large", guest=True, host="a")
    for flavor, ending, during, after in (("whole", "revertResize", 8, 6), ("small", "confirmResize", 6, 2)):
        cloud.act(server, "resize", {"flavorRef": flavor})
        assert (cloud.admin.server(server)["status"], cloud.used()) == ("RESIZE", {"a": during})
        assert cloud.reach(server, "VERIFY_RESIZE")["flavor"]["original_name"] == flavor
        cloud.act(server, ending)
        assert (cloud.reach(server, "ACTIVE")["flavor"]["vcpus"], cloud.used()) == (after, {"a": after})
        assert "while it is active" in cloud.act(server, ending, expect=409)
    assert [each["status"] for each in cloud.migrations(server)] == ["confirmed", "reverted"]


def test_a_lease_that_grows_in_place_keeps_the_device_that_it_had(cloud, pair):
    cloud.admin.flavor("one", ONE_GPU), cloud.admin.flavor("two", ONE_GPU, ONE_GPU)
    server = cloud.build("one", host="a")
    [first] = cloud.admin.arqs(server)
    for flavor, count in (("two", 2), ("one", 1)):
        cloud.act(server, "resize", {"flavorRef": flavor})
        cloud.reach(server, "VERIFY_RESIZE")
        cloud.act(server, "confirmResize")
        cloud.reach(server, "ACTIVE")
        assert first["uuid"] in [arq["uuid"] for arq in cloud.admin.arqs(server)]
        assert cloud.used("PGPU") == {"a": count}


def test_a_cold_move_claims_its_target_first_and_stages_its_disk_out_of_sight(cloud, pair):
    (a, b), admin = pair, cloud.admin
    server = cloud.build(admin.flavor("gpu", ONE_GPU), guest=True, host="a")
    address = admin.server(server)["addresses"]
    cloud.act(server, "migrate")
    assert (cloud.used("PGPU"), b.link.desired()["workloads"]) == ({"a": 1, "b": 1}, [])
    a.work()
    assert (cloud.running(), len(admin.get("/image/v2/images?os_hidden=true")["images"])) == ([], 1)
    assert sorted(each["name"] for each in admin.get("/image/v2/images")["images"]) == ["lease", "linux"]
    moved = cloud.reach(server, "VERIFY_RESIZE")
    assert (moved[HOST], moved["addresses"], len(a.disks), len(b.running)) == ("b", address, 1, 1)
    cloud.act(server, "confirmResize"), cloud.reach(server, "ACTIVE")
    assert (cloud.used("PGPU"), a.disks, [arq["hostname"] for arq in admin.arqs(server)]) == (
        {"b": 1},
        {},
        ["b"],
    )
    cloud.work_until(lambda: not admin.get("/image/v2/images?os_hidden=true")["images"])


@pytest.mark.parametrize(
    ("action", "side", "step"),
    [
        ("resize", 1, "run"),
        ("resize", 0, "export"),
        ("os-migrateLive", 1, "receive"),
        ("os-migrateLive", 0, "send"),
    ],
)
def test_a_move_that_fails_leaves_the_server_and_its_claim_where_they_were(cloud, pair, action, side, step):
    server, _ = cloud.build("small", guest=True, host="a"), cloud.build("large", host="a")
    pair[side].failing = {step}
    cloud.act(server, action, {"flavorRef": "large"} if action == "resize" else {})
    back = cloud.reach(server, "ACTIVE")
    assert (back[HOST], back["flavor"]["vcpus"], cloud.used(), list(pair[0].running.values())) == (
        "a",
        2,
        {"a": 8},
        [server],
    )
    [move], last = (
        cloud.migrations(server),
        cloud.admin.get(f"{SERVERS}/{server}/os-instance-actions")["instanceActions"][0],
    )
    assert (move["status"], f"{step} broke" in move["reason"], last["message"]) == (
        "error",
        True,
        move["reason"],
    )


@pytest.mark.parametrize("action", ["migrate", "os-migrateLive"])
def test_a_deletion_at_any_step_of_a_move_releases_both_hosts(cloud, pair, action):
    for steps in range(4):
        server = cloud.build("small", guest=True, host="a")
        cloud.act(server, action, {})
        for step in range(steps):
            pair[(step + (action != "migrate")) % 2].work()
        cloud.delete(server)
        assert (cloud.used(), cloud.running(), [host.disks for host in pair]) == ({}, [], [{}, {}])
    moves = cloud.admin.get(f"{COMPUTE}/os-migrations?status=cancelled")["migrations"]
    assert {each["reason"] for each in moves} == {"The server was deleted meanwhile."}


def test_a_live_migration_ends_even_if_its_source_never_says_so(cloud, pair):
    (a, b), server = pair, cloud.build("small", guest=True, host="a")
    cloud.act(server, "os-migrateLive", {"host": "b", "block_migration": "auto"})
    b.work(), a.act(), a.lose_power()
    assert (cloud.reach(server, "ACTIVE")[HOST], cloud.used()) == ("b", {"a": 2, "b": 2})
    a.force(down=True)
    cloud.work_until(lambda: cloud.used() == {"b": 2})


def test_a_move_that_cannot_be_made_says_why(cloud, pair):
    admin, lease = cloud.admin, cloud.build("large", host="b")
    gpu, big = (
        cloud.build(admin.flavor("gpu", ONE_GPU), guest=True, host="a"),
        cloud.build("large", guest=True, host="a"),
    )
    assert "devices are passed through to it (0000:1" in cloud.act(gpu, "os-migrateLive", {}, expect=409)
    assert "it is a lease" in cloud.act(lease, "os-migrateLive", {}, expect=409)
    assert "without 6 free VCPU" in cloud.act(big, "migrate", expect=400)
    assert "already on a" in cloud.act(big, "migrate", {"host": "a"}, expect=400)
    assert "already has the flavor large" in cloud.act(big, "resize", {"flavorRef": "large"}, expect=400)
    admin.post(
        f"{COMPUTE}/flavors", {"flavor": {"id": "thin", "name": "thin", "vcpus": 1, "ram": 512, "disk": 1}}
    )
    assert "a disk cannot shrink from 10" in cloud.act(big, "resize", {"flavorRef": "thin"}, expect=400)
    with cloud.site.options("libvirt", live_migration_uri=None):
        assert "live_migration_uri is not set" in cloud.act(big, "os-migrateLive", {}, expect=409)
    assert ([each["status"] for each in cloud.migrations(big)], admin.server(big)["status"]) == (
        ["error"],
        "ACTIVE",
    )


def test_evacuation_needs_a_fence_releases_the_dead_host_and_is_not_undone_by_its_return(cloud, pair):
    (a, b), server = pair, cloud.build(cloud.admin.flavor("gpu", ONE_GPU), guest=True, host="a")
    a.lose_power()
    assert "openstack compute service set --down a" in cloud.act(server, "evacuate", {}, expect=409)
    a.force(down=True), cloud.act(server, "evacuate", {})
    assert cloud.reach(server, "ACTIVE")[HOST] == "b"
    cloud.work_until(lambda: cloud.used() == {"b": 2})
    assert (
        cloud.admin.get(f"/placement/resource_providers/{cloud.admin.host('a')['uuid']}/allocations")[
            "allocations"
        ]
        == {}
    )
    a.force(down=False), a.work(), a.work()
    assert (a.disks, a.running, list(b.running.values()), cloud.used("PGPU")) == ({}, {}, [server], {"b": 1})


def test_a_failed_evacuation_is_an_error_and_the_returning_host_keeps_the_server(cloud, pair):
    (a, b), server = pair, cloud.build("small", guest=True, host="a")
    a.lose_power(), a.force(down=True)
    b.failing = {"run"}
    cloud.act(server, "evacuate", {})
    assert "That host is off" in cloud.reach(server, "ERROR")["fault"]["message"]
    assert [each["status"] for each in cloud.migrations(server)] == ["error"]
    a.force(down=False), a.work()
    assert (cloud.admin.server(server)["status"], list(a.running.values()), cloud.used()) == (
        "ACTIVE",
        [server],
        {"a": 2},
    )


def test_neither_a_named_host_nor_a_count_is_kept_for_the_next_move(cloud, pair):
    server = cloud.build("small", guest=True, host="a", min_count=4)
    cloud.build("large", host="b")
    for argument, there in (({"host": "b"}, "b"), ({}, "a")):
        cloud.act(server, "os-migrateLive", argument)
        assert cloud.reach(server, "ACTIVE")[HOST] == there


def test_a_move_obeys_the_group_and_the_zone(cloud, pair):
    cloud.add("c", zone="far", cpus=99)
    body = {"server_group": {"name": "apart", "policy": "anti-affinity"}}
    group = cloud.admin.post(f"{COMPUTE}/os-server-groups", body)["server_group"]["id"]
    server = cloud.build("small", guest=True, hints={"group": group}, min_count=2, availability_zone="nova")
    refusal = cloud.act(server, "migrate", expect=400)
    assert ("outside zone nova" in refusal, "apart" in refusal) == (True, True)
    cloud.admin.delete(f"{COMPUTE}/os-server-groups/{group}")
    cloud.act(server, "migrate")
    assert cloud.reach(server, "VERIFY_RESIZE")["server_groups"] == []


def test_a_stopped_guest_stays_stopped_and_a_move_can_confirm_itself(cloud, pair):
    server = cloud.build("small", guest=True, host="a")
    cloud.act(server, "os-stop"), cloud.reach(server, "SHUTOFF")
    with cloud.site.options(None, resize_confirm_window=600):
        cloud.act(server, "migrate"), cloud.reach(server, "VERIFY_RESIZE")
    cloud.run_out_of_time(server)
    assert (cloud.reach(server, "SHUTOFF")[HOST], cloud.running(), cloud.used()) == ("b", [], {"b": 2})


def test_a_failed_build_goes_to_the_next_host_until_none_is_left(cloud, pair):
    for host in pair:
        host.failing = {"run"}
    cloud.add("c", cpus=2, memory_mb=2048)
    server = cloud.reach(cloud.ask("small", guest=True), "ACTIVE")
    assert (server[HOST], cloud.used()) == ("c", {"c": 2})
    fault = cloud.reach(cloud.ask("small", guest=True), "ERROR")["fault"]["message"]
    assert fault.startswith("The host could not take it: run broke. No other host took it. No host fits.")
    assert cloud.used() == {"c": 2}


def test_a_host_gets_only_the_files_of_its_own_guests(cloud, pair):
    (a, b), server = pair, cloud.build("small", guest=True, host="a")
    cloud.act(server, "migrate")
    path = f"{COMPUTE}/agent/stays/{a.link.desired()['workloads'][0]['stay']}"
    assert a.link.request("GET", f"{path}/image").content == b"a raw disk"
    b.link.get(f"{path}/image", expect=404), b.link.put(f"{path}/disk", data=b"x", expect=404)
    b.link.put(f"{path}/console", {"asked": 1, "text": "x"}, expect=404)
    a.link.get(f"{path}/disk", expect=404)


def test_no_move_ends_by_deleting_the_only_disk_that_can_be_reached(cloud, pair):
    (a, b), server = pair, cloud.build("small", guest=True, host="a")
    with cloud.site.options(None, resize_confirm_window=600):
        cloud.act(server, "migrate"), cloud.reach(server, "VERIFY_RESIZE")
    a.force(down=True)
    assert "its old host is down" in cloud.act(server, "revertResize", expect=409)
    a.force(down=False), b.lose_power(), b.force(down=True), cloud.run_out_of_time(server)
    assert "its new host is down" in cloud.act(server, "confirmResize", expect=409)
    cloud.act(server, "revertResize")
    assert (cloud.reach(server, "ACTIVE")[HOST], cloud.running()) == ("a", [server])


def test_a_guest_whose_host_falls_silent_in_its_build_is_not_started_on_another(cloud, pair):
    server = cloud.admin.decided(cloud.ask("small", guest=True))
    cloud.hosts[server[HOST]].act(), cloud.run_out_of_time(server["id"])
    assert "may be running it" in cloud.admin.server(server["id"])["fault"]["message"]


def test_a_host_that_was_heard_from_after_it_was_forced_down_is_not_fenced(cloud, pair):
    server = cloud.build("small", guest=True, host="a")
    pair[0].force(down=True)
    with cloud.site.runtime.db.write() as conn:
        conn.execute(heartbeats.update().values(seen_at=clock.after(conn, 6)))
    assert "a may still be running it" in cloud.act(server, "evacuate", {}, expect=409)


def test_a_live_migration_whose_source_is_fenced_fails_and_can_be_evacuated(cloud, pair):
    (a, b), server = pair, cloud.build("small", guest=True, host="a")
    with cloud.site.options(None, report_interval=1):
        cloud.act(server, "os-migrateLive", {}), b.work(), a.lose_power(), a.force(down=True)
        assert "went off before the guest had arrived" in cloud.reach(server, "ERROR")["fault"]["message"]
    cloud.act(server, "evacuate", {})
    assert cloud.reach(server, "ACTIVE")[HOST] == "b"


def test_a_guest_that_has_had_a_gpu_keeps_uefi(cloud, pair):
    server = cloud.build(cloud.admin.flavor("gpu", ONE_GPU), guest=True, host="a")
    for flavor in ("small", "large"):
        cloud.act(server, "resize", {"flavorRef": flavor}), cloud.reach(server, "VERIFY_RESIZE")
        cloud.act(server, "confirmResize"), cloud.reach(server, "ACTIVE")
        assert [each["guest"]["keeps_uefi"] for each in pair[0].link.desired()["workloads"]] == [True]


def test_an_owners_reboot_does_not_stand_in_the_way_of_an_evacuation(cloud, pair):
    server = cloud.build("small", guest=True, host="a")
    pair[0].lose_power(), cloud.act(server, "reboot", {"type": "SOFT"}), pair[0].force(down=True)
    assert "its host is down" in cloud.act(server, "reboot", {"type": "HARD"}, expect=409)
    cloud.admin.delete(f"/image/v2/images/{cloud.image}")
    assert "Upload the same file again" in cloud.act(server, "evacuate", {}, expect=409)
    cloud.admin.upload("again", b"a raw disk"), cloud.act(server, "evacuate", {})
    assert cloud.reach(server, "ACTIVE")[HOST] == "b"
