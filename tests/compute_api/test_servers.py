from concurrent.futures import ThreadPoolExecutor

import pytest

from accel_agent import bindings
from compute_api import servers as server_rows
from compute_api.tables import servers as server_table
from rackwright.simulator.redfish import RedfishServer, System
from rackwright_common.db import clock
from rackwright_common.errors import Unavailable
from rackwright_common.reconciler import tasks
from scheduler import rpc
from tests.compute_api.clouds import HOST, SERVERS
from tests.harness.api import H100, L4, ScriptedHost
from tests.harness.waiting import until

ARQS = "/accelerator/v2/accelerator_requests"
ONE_GPU = {"resources:PGPU": "1"}


def test_a_server_is_filtered_weighed_bound_and_active_only_once_its_host_confirms(admin):
    admin.add_host("other-zone", gpus=[H100] * 2, zone="west", cpus=99)
    admin.add_host("other-gpu", gpus=[L4] * 2, zone="east", cpus=99)
    admin.add_host("smaller", gpus=[H100] * 2, zone="east", cpus=8)
    host = admin.add_host("best", gpus=[H100, L4], zone="east", cpus=32)
    flavor = admin.flavor("gpu", ONE_GPU, ONE_GPU | {"trait:CUSTOM_NVIDIA_2330": "required"})
    server = admin.decided(admin.create_server(flavor, availability_zone="east"))
    assert (server["status"], server[HOST], server["OS-EXT-AZ:availability_zone"]) == (
        "BUILD",
        "best",
        "east",
    )
    bound = admin.get(f"{ARQS}?instance={server['id']}")["arqs"]
    assert [(arq["device_profile_group_id"], arq["attach_handle_info"]["bus"]) for arq in bound] == [
        (1, "10"),
        (0, "11"),
    ]
    host.confirm()
    assert admin.server(server["id"])["status"] == "ACTIVE"
    created, bound, placed, _ = admin.events(server["id"])
    assert placed["request_id"] == bound["request_id"] == created["request_id"]
    assert placed["message"] == (
        "2 of 4 hosts fit. Ruled out: 1 outside zone east; 1 without 1 free PGPU [CUSTOM_NVIDIA_2330]. "
        "Chose best with score 3.00 (cpu 1.00, disk 1.00, ram 1.00)."
    )


def test_a_request_that_cannot_fit_says_why_and_holds_nothing(admin):
    admin.add_host("h", gpus=[H100], cpus=4)
    server = admin.built(admin.create_server(admin.flavor("big", ONE_GPU, vcpus=8)))
    assert (
        server["fault"]["message"] == "No host fits. Ruled out: 1 without 8 free VCPU (the most on one is 4)."
    )
    assert (server["status"], admin.free("h", "PGPU"), admin.get(ARQS)["arqs"]) == ("ERROR", 1, [])
    admin.delete(f"{SERVERS}/{server['id']}")
    assert admin.is_gone(server["id"])


def test_claim_and_binding_commit_together_or_not_at_all(admin, monkeypatch):
    admin.add_host("h", gpus=[H100])
    attempts, bind = [], bindings.bind

    def bind_then_fail(*arguments):
        attempts.append(bind(*arguments))
        raise RuntimeError

    monkeypatch.setattr(bindings, "bind", bind_then_fail)
    server = admin.create_server(admin.flavor("gpu", ONE_GPU))
    until(lambda: len(attempts) >= 2)
    assert (admin.free("h", "PGPU"), admin.get(ARQS)["arqs"], admin.server(server)[HOST]) == (1, [], None)
    monkeypatch.undo()
    assert admin.decided(server)[HOST] == "h"


def test_racing_servers_never_share_a_gpu_and_none_is_refused_while_one_is_free(admin):
    hosts = [admin.add_host(name, gpus=[H100] * 3) for name in "abc"]
    with ThreadPoolExecutor(8) as pool:
        servers = list(pool.map(admin.create_server, [admin.flavor("gpu", specs=ONE_GPU)] * 14))
    assert sorted(admin.decided(server)["status"] for server in servers) == ["BUILD"] * 9 + ["ERROR"] * 5
    for host in hosts:
        assert len({workload["devices"][0]["address"] for workload in host.desired()["workloads"]}) == 3


def test_a_lost_claim_goes_to_the_alternate_or_is_decided_again(admin, monkeypatch):
    admin.add_host("first", cpus=64), admin.add_host("second", cpus=32)
    decide, spoilers = rpc.decide, [["first"], ["second"]]

    def decide_then_disable(*arguments):
        decisions = decide(*arguments)
        for name in spoilers.pop(0) if spoilers else ():
            admin.patch(f"/placement/hosts/{name}", {"enabled": False})
        return decisions

    monkeypatch.setattr(rpc, "decide", decide_then_disable)
    assert admin.decided(admin.create_server(admin.flavor("f")))[HOST] == "second"
    assert "2 not enabled" in admin.decided(admin.create_server("f"))["fault"]["message"]


def test_without_a_scheduler_a_server_waits_until_its_deadline(site, admin, monkeypatch):
    def away(*_):
        raise Unavailable("The scheduler service gave no answer.")

    admin.add_host("h")
    monkeypatch.setattr(rpc, "decide", away)
    patient = admin.create_server(admin.flavor("f"))
    site.conf.set_override("instance_build_timeout", 1)
    assert "No scheduler placed it" in admin.built(admin.create_server("f"))["fault"]["message"]
    assert "No scheduler answers." in admin.story(patient)
    site.conf.clear_override("instance_build_timeout")
    monkeypatch.undo()
    assert admin.decided(patient)[HOST] == "h"


def test_a_device_is_free_again_only_when_the_host_has_seen_the_deletion(admin):
    host = admin.add_host("h", gpus=[H100])
    empty = host.desired()
    server = admin.decided(admin.create_server(admin.flavor("gpu", ONE_GPU)))["id"]
    holding = host.desired()
    assert "is a server" in admin.refusal(409, "DELETE", f"/placement/allocations/{server}")
    admin.delete(f"{SERVERS}/{server}"), admin.delete(f"{SERVERS}/{server}")
    for stale in (empty, holding):
        host.confirm(stale)
    admin.add_host("stranger").confirm({"version": 2**40, "workloads": []})
    assert (admin.server(server)["OS-EXT-STS:task_state"], admin.free("h", "PGPU")) == ("deleting", 0)
    host.confirm(), host.confirm()
    assert (
        admin.is_gone(server),
        admin.free("h", "PGPU"),
        admin.free("h", "VCPU"),
        admin.get(ARQS)["arqs"],
    ) == (True, 1, 16, [])
    assert [each["status"] for each in admin.get(f"{SERVERS}/detail?deleted=True")["servers"]] == ["DELETED"]


@pytest.mark.slow
def test_a_silent_host_fails_the_build_and_lets_the_server_go_but_keeps_the_claim(start_site):
    admin = start_site("[DEFAULT]\ninstance_build_timeout = 3\ninstance_delete_timeout = 1\n").admin
    host = admin.add_host("h", gpus=[H100])
    server = admin.built(admin.create_server(admin.flavor("gpu", ONE_GPU)))
    assert "Its host did not confirm" in server["fault"]["message"]
    admin.delete(f"{SERVERS}/{server['id']}")
    until(lambda: admin.is_gone(server["id"]))
    assert admin.free("h", "PGPU") == 0
    host.confirm()
    assert admin.free("h", "PGPU") == 1


def test_a_host_that_its_bmc_shows_off_need_not_confirm(admin, request):
    request.addfinalizer((bmcs := RedfishServer()).close)
    admin.enrol("metal", bmcs.add(System("metal", "secret", "S1", [], powered=True)))
    admin.post("/baremetal/v1/ports", {"node_ident": "metal", "address": "52:54:00:00:00:01"})
    host = ScriptedHost(admin.url, "h", mac="52:54:00:00:00:01")
    host.join(admin.join_token())
    host.put(
        "/placement/agent/capacity", {"cpus": 4, "memory_mb": 4096, "disk_gb": 99, "architecture": "x86_64"}
    )
    server = admin.decided(admin.create_server(admin.flavor("f")))["id"]
    host.post("/placement/agent/heartbeat")
    admin.put("/baremetal/v1/nodes/metal/states/power?force=true", {"target": "power off"})
    admin.node_in("metal", "active")
    admin.delete(f"{SERVERS}/{server}")
    until(lambda: admin.is_gone(server))
    assert (admin.free("h", "VCPU"), "h is powered off" in admin.story(server)) == (4, True)


def test_a_project_sees_and_deletes_only_its_own_and_no_hosts(site, admin):
    admin.add_host("h", gpus=[H100]), admin.flavor("gpu", ONE_GPU)
    ada, bob = site.add_user("ada", "member", "lab"), site.add_user("bob", "member", "shop")
    server = ada.decided(ada.create_server("gpu", name="100%_mine"))
    assert HOST not in server
    assert ada.get(ARQS)["arqs"][0]["hostname"] is None
    assert HOST not in ada.get(f"{SERVERS}/detail")["servers"][0]
    assert (len(ada.get(ARQS)["arqs"]), bob.get(ARQS)["arqs"], bob.get(SERVERS)["servers"]) == (1, [], [])
    bob.get(f"{SERVERS}/{server['id']}", expect=404)
    bob.delete(f"{SERVERS}/{server['id']}", expect=404)
    for query in ("all_tenants=1", f"project_id={server['tenant_id']}", "host=h"):
        bob.get(f"{SERVERS}?{query}", expect=403)
    bob.post(
        SERVERS, {"server": {"name": "s", "flavorRef": "gpu", "imageRef": "lease", "host": "h"}}, expect=403
    )
    found = [
        len(admin.get(SERVERS, params={"all_tenants": 1, "name": name})["servers"]) for name in ("%_m", "1%e")
    ]
    assert (admin.get(SERVERS)["servers"], found) == ([], [1, 0])


def test_a_host_sees_only_its_own_workloads(admin):
    first, second = admin.add_host("a"), admin.add_host("b")
    server = admin.decided(admin.create_server(admin.flavor("f"), availability_zone="nova:a"))["id"]
    second.confirm(first.desired())
    assert (second.desired()["workloads"], admin.server(server)["status"]) == ([], "BUILD")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"flavorRef": "absent"}, "Flavor absent could not be found"),
        ({"imageRef": "ubuntu"}, "No image found with ID ubuntu"),
        ({"availability_zone": "mars"}, "there is no zone mars. The zones are nova."),
        ({"host": "absent"}, "No host named absent"),
        ({"min_count": 3, "max_count": 2}, "server.min_count: this must not be more"),
        ({"key_name": "k"}, "server.key_name: a lease starts no guest"),
        ({"name": " "}, "server.name: this must not be blank"),
    ],
)
def test_a_request_that_is_wrong_in_itself_is_refused_at_once(shared_site, request, fields, message):
    admin = shared_site.admin
    flavor = admin.flavor(f"f{request.node.callspec.indices['fields']}")
    assert message in admin.refusal(
        400, "POST", SERVERS, {"server": {"name": "s", "flavorRef": flavor, "imageRef": "lease"} | fields}
    )


@pytest.mark.parametrize(("overdue", "restart"), [(600, False), (1, True)])
def test_our_own_outage_does_not_take_a_lease_from_a_host_that_could_not_confirm(
    site, admin, overdue, restart
):
    host = admin.add_host("h")
    server, db = admin.decided(admin.create_server(admin.flavor("f")))["id"], site.runtime.db
    holding = host.desired()
    if restart:
        site.stop()
    with db.write() as conn:
        passed = clock.after(conn, -overdue)
        conn.execute(server_table.update().values(deadline=passed))
        tasks.wake(conn, server_rows.DEADLINES)
    if restart:
        db.close()
        site.start()

    def looked_at():
        with site.runtime.db.read() as conn:
            return server_rows.get(conn, server).deadline != passed

    until(looked_at)
    host.confirm(holding)
    assert admin.server(server)["status"] == "ACTIVE"
