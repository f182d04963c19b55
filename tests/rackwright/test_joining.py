from concurrent.futures import ThreadPoolExecutor

from rackwright_common import tables
from rackwright_common.db import clock
from tests.harness.api import ScriptedHost

MAC = "52:54:00:aa:00:01"


def host_names(admin):
    return [host["name"] for host in admin.get("/placement/hosts")["hosts"]]


def test_a_new_host_takes_no_work_until_it_is_enabled(admin):
    admin.add_host("h", enable=False)
    ask = {"resources": {"VCPU": 1}}
    assert "1 not enabled" in admin.refusal(409, "POST", "/placement/schedule", ask)
    admin.patch("/placement/hosts/h", {"enabled": True})
    assert admin.post("/placement/schedule", ask)["placements"][0]["host"] == "h"


def test_a_join_can_be_repeated_even_after_its_token_is_spent(admin):
    host, token = ScriptedHost(admin.url, "h"), admin.join_token()
    assert host.join(token) == host.join(token) == host.get("/identity/hosts/self")
    assert "as many hosts as it allows" in str(ScriptedHost(admin.url, "other").join(token, expect=401))
    assert host_names(admin) == ["h"]


def test_a_token_for_many_admits_exactly_that_many(admin):
    token = admin.join_token(uses=3)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: ScriptedHost(admin.url, f"h{n}").join(token, expect="any"), range(8)))
    assert len(host_names(admin)) == len(admin.get("/baremetal/v1/nodes")["nodes"]) == 3


def test_an_expired_or_made_up_token_is_refused_with_the_reason(site, admin):
    token = admin.join_token()
    with site.runtime.db.write() as conn:
        conn.execute(tables.join_tokens.update().values(expires_at=clock.after(conn, -1)))
    assert "expired at" in str(ScriptedHost(admin.url, "h").join(token, expect=401))
    assert "not known" in str(ScriptedHost(admin.url, "h").join(admin.token, expect=401))


def test_a_join_never_takes_over_another_host_by_name_or_by_hardware(admin):
    first, token = admin.add_host("h"), admin.join_token()
    assert "--rejoin h" in str(ScriptedHost(admin.url, "h").join(token, expect=409))
    assert "already joined as the host h" in str(
        ScriptedHost(admin.url, "twin", mac=first.mac).join(token, expect=409)
    )
    assert host_names(admin) == [first.get("/identity/hosts/self")["name"]]
    ScriptedHost(admin.url, "third").join(token)  # The refusals did not spend it.


def test_a_reinstalled_host_rejoins_only_by_a_token_made_for_it(admin):
    old = admin.add_host("h")
    before = old.get("/identity/hosts/self")
    assert ScriptedHost(admin.url, "renamed", mac=old.mac).join(admin.join_token(rejoin="h")) == before
    old.get("/identity/hosts/self", expect=401)


def test_a_revoked_host_reads_nothing_and_gets_no_work(admin):
    host = admin.add_host("h")
    admin.delete("/identity/hosts/h/credential")
    assert "revoked" in host.refusal(401, "GET", "/compute/v2.1/agent/workloads")
    assert "--rejoin h" in admin.refusal(409, "PATCH", "/placement/hosts/h", {"enabled": True})
    assert not admin.host("h")["enabled"]


def test_joining_makes_the_available_node_active_and_counts_the_machine_once(admin):
    node = admin.enrol("metal")
    admin.post("/baremetal/v1/ports", {"node_uuid": node["uuid"], "address": MAC.upper()})
    admin.provision("metal", "manage", "manageable")
    admin.provision("metal", "provide", "available")
    uuid = ScriptedHost(admin.url, "h", mac=MAC).join(admin.join_token())["uuid"]
    [node] = admin.get("/baremetal/v1/nodes")["nodes"]
    assert (node["name"], node["provision_state"], node["instance_uuid"]) == ("metal", "active", uuid)


def test_a_machine_that_is_being_inspected_must_wait_and_nothing_is_left_behind(admin):
    admin.await_callback("metal", MAC)
    assert "busy" in str(ScriptedHost(admin.url, "h", mac=MAC).join(admin.join_token(), expect=503))
    assert admin.get("/placement/resource_providers")["resource_providers"] == []


def test_shared_serial_numbers_and_shared_macs_do_not_merge_machines(admin):
    token = admin.join_token(uses=6)
    for name, mac, serial in [
        ("placeholder1", None, "To Be Filled By O.E.M."),
        ("placeholder2", None, "To Be Filled By O.E.M."),
        ("blade1", None, "CHASSIS7"),
        ("blade2", None, "CHASSIS7"),
        ("usb1", MAC, "S1"),
        ("usb2", MAC, "S2"),
    ]:
        ScriptedHost(admin.url, name, mac=mac, serial=serial).join(token)
    assert len(admin.get("/baremetal/v1/nodes")["nodes"]) == 6


def test_a_live_host_is_not_powered_off_inspected_or_deleted_by_accident(admin):
    node = admin.enrol("metal")
    admin.post("/baremetal/v1/ports", {"node_uuid": node["uuid"], "address": MAC})
    ScriptedHost(admin.url, "h", mac=MAC).join(admin.join_token())
    states = "/baremetal/v1/nodes/metal/states"
    for target in ("power off", "rebooting"):
        assert "live host h" in admin.refusal(409, "PUT", f"{states}/power", {"target": target})
    assert "It runs a host" in admin.refusal(400, "PUT", f"{states}/provision", {"target": "inspect"})
    admin.delete("/baremetal/v1/nodes/metal", expect=409)
    admin.put(f"{states}/power?force=true", {"target": "power off"})
    assert admin.node_in("metal", "active")["power_state"] == "power off"


def test_a_rejoin_on_other_hardware_moves_the_link_but_never_to_another_hosts_machine(admin):
    admin.add_host("h")
    neighbour, token = admin.add_host("neighbour"), admin.join_token(rejoin="h")
    ScriptedHost(admin.url, "h", mac=neighbour.mac).join(token, expect=409)
    admin.enrol("spare")
    admin.post("/baremetal/v1/ports", {"node_ident": "spare", "address": MAC})
    uuid = ScriptedHost(admin.url, "h", mac=MAC).join(token)["uuid"]
    links = [
        (admin.node(name)["provision_state"], admin.node(name)["instance_uuid"]) for name in ("h", "spare")
    ]
    assert links == [("enroll", None), ("active", uuid)]


def test_a_host_with_the_name_of_another_machines_node_gets_a_named_node_and_a_warning(admin):
    admin.enrol("h")
    uuid = ScriptedHost(admin.url, "h").join(admin.join_token())["uuid"]
    assert admin.node(f"h.{uuid[:8]}")["instance_uuid"] == uuid
    assert "The node h is not known to be this machine" in admin.story("h")
