"""rackwright host retire"""

import pytest

from scheduler.tables import hosts
from tests.compute_api.clouds import HOST
from tests.harness.api import H100
from tests.harness.commands import command
from tests.harness.waiting import until

pytestmark = pytest.mark.slow


def retire(site, *words, **more):
    return command("host", "retire", *words, "--state-dir", site.state_dir, **more)


def test_a_live_host_leaves_its_history_and_can_join_anew(start_site):
    admin = (site := start_site("[DEFAULT]\nreport_interval = 1\n")).admin
    [machine] = site.start_machines("h")
    admin.put_in_aggregate(admin.aggregate("a", "east"), "h")
    admin.finished(job := admin.execute("h", "test.ping"))
    server = admin.built(admin.create_server(admin.flavor("f", {"resources:PGPU": "1"})))
    assert "job" in retire(site, "h", "--deadline", "1s", expect=1)
    assert "still has servers: job" in admin.refusal(409, "DELETE", "/identity/hosts/h")
    assert "is not dead" in retire(site, "h", "--dead", expect=1)
    admin.delete(f"/compute/v2.1/servers/{server['id']}")

    assert "Retired h" in retire(site, "h")
    assert until(lambda: machine.failure).code == "not_a_member"
    assert (admin.get("/placement/resource_providers")["resource_providers"], admin.devices()) == ([], [])
    assert (admin.statuses(job), "Retired" in admin.story("h")) == ({"h": "succeeded"}, True)
    assert admin.node("h")["provision_state"] == "enroll"
    assert admin.get("/compute/v2.1/audit")["problems"] == []
    admin.schedule({"VCPU": 1}, expect=409)

    machine.start_agent(admin.join_token())
    admin.pinned("h")
    assert admin.built(admin.create_server("f"))["status"] == "ACTIVE"


def test_a_dead_hosts_servers_are_rebuilt_elsewhere_only_on_the_operators_word(site, admin):
    dead = admin.add_host("dead", gpus=[H100]).report_grains()
    server = admin.decided(admin.create_server(admin.flavor("f", {"resources:PGPU": "1"})))["id"]
    dead.confirm_devices(), dead.confirm()
    admin.schedule({"VCPU": 1})
    job = admin.execute("dead", "test.ping")
    with site.runtime.db.write() as conn:
        conn.execute(hosts.update().values(up=False))
    assert "add --dead" in retire(site, "dead", expect=1)
    assert "Make room" in retire(site, "dead", "--dead", expect=1)

    site.start_machines("spare")
    assert "job: it is on spare. Retired dead" in retire(site, "dead", "--dead")
    assert (admin.server(server)["status"], admin.server(server)[HOST]) == ("ACTIVE", "spare")
    assert admin.finished(job) == {"dead": "cancelled"}
    assert admin.get("/compute/v2.1/audit")["problems"] == []
    dead.get("/identity/hosts/self", expect=401)
