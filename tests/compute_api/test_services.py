import socket

import pytest

from tests.compute_api.clouds import COMPUTE
from tests.harness.commands import openstack


def at(version):
    return {"OpenStack-API-Version": f"compute {version}"}


def test_a_host_is_disabled_or_forced_down_in_either_form_of_the_api(admin):
    admin.add_host("h", zone="east")
    listed = {
        (each["binary"], each["host"], each["zone"], each["state"])
        for each in admin.get(f"{COMPUTE}/os-services")["services"]
    }
    control = {
        (binary, socket.gethostname(), "internal", "up") for binary in ("nova-scheduler", "nova-conductor")
    }
    assert listed == control | {("nova-compute", "h", "east", "up")}
    path = f"{COMPUTE}/os-services/{admin.host('h')['uuid']}"
    assert admin.put(path, {"forced_down": True})["service"]["state"] == "down"
    assert "1 down" in str(admin.schedule({"VCPU": 1}, 409))
    assert admin.get(f"{COMPUTE}/os-availability-zone")["availabilityZoneInfo"] == [
        {"zoneName": "east", "zoneState": {"available": False}, "hosts": None}
    ]
    named = {"host": "h", "binary": "nova-compute"}
    admin.put(f"{COMPUTE}/os-services/force-down", named | {"forced_down": False}, headers=at("2.11"))
    admin.put(
        f"{COMPUTE}/os-services/disable-log-reason", named | {"disabled_reason": "fan"}, headers=at("2.1")
    )
    assert [admin.host("h")[key] for key in ("up", "enabled", "disabled_reason")] == [True, False, "fan"]
    admin.put(path, {"status": "enabled"})
    assert admin.hosts_for({"VCPU": 1}) == ["h"]
    assert "rackwright host retire h" in admin.refusal(409, "DELETE", path)
    [scheduler] = admin.get(f"{COMPUTE}/os-services?binary=nova-scheduler")["services"]
    admin.put(f"{COMPUTE}/os-services/{scheduler['id']}", {"status": "disabled"}, expect=400)
    admin.delete(f"{COMPUTE}/os-services/{scheduler['id']}", expect=204)


def test_a_host_shows_its_totals_and_each_projects_use(admin):
    admin.add_host("h", cpus=16, memory_mb=8192), admin.add_host("other")
    admin.schedule({"VCPU": 2, "MEMORY_MB": 100}, host="h", count=2, project_id="red")
    admin.schedule({"VCPU": 1, "DISK_GB": 5}, host="h", project_id="blue")
    lines = [tuple(each["resource"].values())[1:] for each in admin.get(f"{COMPUTE}/os-hosts/h")["host"]]
    assert lines == [
        ("(total)", 16, 8192, 1000),
        ("(used_now)", 5, 712, 5),
        ("(used_max)", 5, 200, 5),
        ("blue", 1, 0, 5),
        ("red", 4, 200, 0),
    ]
    page = admin.get(f"{COMPUTE}/os-hypervisors/detail?limit=1", headers=at("2.33"))
    assert [page["hypervisors"][0][key] for key in ("id", "vcpus_used", "running_vms", "free_ram_mb")] == [
        1,
        5,
        3,
        7480,
    ]
    assert (
        admin.get(page["hypervisors_links"][0]["href"], headers=at("2.33"))["hypervisors"][0][
            "hypervisor_hostname"
        ]
        == "other"
    )
    assert (
        admin.get(f"{COMPUTE}/os-hypervisors/statistics", headers=at("2.1"))["hypervisor_statistics"]["vcpus"]
        == 32
    )
    assert "vcpus" not in admin.get(f"{COMPUTE}/os-hypervisors/{admin.host('h')['uuid']}")["hypervisor"]


def test_with_multiple_zones_a_host_serves_each_but_still_leaves_none_while_it_has_servers(start_site):
    admin = start_site("[DEFAULT]\nallow_multiple_zones = true\n").admin
    admin.add_host("h", zone="east")
    admin.put_in_aggregate(west := admin.aggregate("west", "west"), "h")
    server = admin.decided(admin.create_server(admin.flavor("f"), availability_zone="west"))
    assert (server["OS-EXT-AZ:availability_zone"], admin.host("h")["availability_zone"]) == (
        "west",
        "east,west",
    )
    assert admin.hosts_for({"VCPU": 1}, availability_zone="east") == ["h"]
    admin.post(f"{COMPUTE}/os-aggregates/{west}/action", {"remove_host": {"host": "h"}}, expect=409)


@pytest.mark.real
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_stock_client(site, admin):
    def client(line, **more):
        return openstack(site.state_dir, *line.split(), **more)

    admin.add_host("h", cpus=16)
    provider = client("resource provider create pool")["uuid"]
    client("resource class create CUSTOM_SEAT", as_json=False)
    client("trait create CUSTOM_QUIET", as_json=False)
    client(
        f"resource provider inventory set {provider} --resource CUSTOM_SEAT=4 --resource "
        "CUSTOM_SEAT:max_unit=2"
    )
    assert client(f"resource provider trait set {provider} --trait CUSTOM_QUIET") == [
        {"name": "CUSTOM_QUIET"}
    ]
    [candidate] = client("allocation candidate list --resource CUSTOM_SEAT=2 --required CUSTOM_QUIET")
    assert (candidate["resource provider"], candidate["inventory used/capacity"]) == (
        provider,
        "CUSTOM_SEAT=0/4",
    )
    client(
        f"resource provider allocation set {provider} --allocation rp={provider},CUSTOM_SEAT=2 --project-id "
        "p --user-id u"
    )
    assert client(f"resource provider usage show {provider}") == [
        {"resource_class": "CUSTOM_SEAT", "usage": 2}
    ]
    client(f"resource provider allocation delete {provider}", as_json=False)
    client("aggregate create --zone east --property rack=r1 r1")
    aggregate = client("aggregate show r1")["uuid"]
    assert client("aggregate add host r1 h")["hosts"] == ["h"]
    assert [each["name"] for each in client(f"resource provider list --member-of {aggregate}")] == ["h"]
    client(f"resource provider delete {provider}", as_json=False)
    assert {each["Zone Name"] for each in client("availability zone list --compute --long")} == {
        "east",
        "internal",
    }
    client("compute service set h nova-compute --disable --disable-reason fan --down", as_json=False)
    [service] = client("compute service list --service nova-compute --long")
    assert [service[key] for key in ("Zone", "Status", "State", "Disabled Reason")] == [
        "east",
        "disabled",
        "down",
        "fan",
    ]
    client("compute service set h nova-compute --enable --up", as_json=False)
    assert [(each["Hypervisor Hostname"], each["State"]) for each in client("hypervisor list")] == [
        ("h", "up")
    ]
    assert client("hypervisor show h")["aggregates"] == ["r1"]
    assert client("--os-compute-api-version 2.53 hypervisor show h")["vcpus"] == 16
    assert client("host show h")[0] == {
        "Host": "h",
        "Project": "(total)",
        "CPU": 16,
        "Memory MB": 65536,
        "Disk GB": 1000,
    }
    assert "h" in [each["Host Name"] for each in client("host list")]
    group = admin.post("/placement/groups", {"name": "g", "policy": "anti-affinity"})["uuid"]
    admin.decided(
        client(f"server create --flavor {admin.flavor('f')} --image lease --hint group={group} s")["id"]
    )
    assert len(admin.get("/placement/groups/g")["members"]) == 1
