"""The real agent, on generated and captured sysfs trees."""

import json
import shutil

from rackwright.simulator import hardware
from tests.harness.commands import rackwright
from tests.harness.waiting import until


def joined(site, name="h", model=hardware.L4_SERVER):
    machine = site.rack.add(name, model)
    machine.start_agent(site.admin.join_token())
    until(lambda: site.admin.get("/placement/hosts")["hosts"])
    until(lambda: site.admin.free(name, "VCPU") and site.admin.free(name, "PGPU"))
    return machine


def test_a_running_machine_is_adopted_without_a_reboot(site, admin):
    machine = joined(site)
    properties = until(lambda: admin.node("h")["properties"])
    assert (properties["cpus"], properties["memory_mb"], properties["local_gb"]) == (32, 262144, 1919)
    assert len(properties["accelerators"]) == 2
    assert (admin.node("h")["provision_state"], machine.bmc.commands) == ("active", [])
    assert [port["address"] for port in admin.get("/baremetal/v1/nodes/h/ports")["ports"]] == [
        hardware.mac(1, 0),
        hardware.mac(1, 1),
    ]
    capacity = {name: each["capacity"] for name, each in admin.host("h")["resources"].items()}
    assert capacity == {"VCPU": 32, "MEMORY_MB": 262144 - 512, "DISK_GB": 1920, "PGPU": 2, "CUSTOM_NIC": 2}
    assert (machine.state_dir / "identity.json").stat().st_mode & 0o777 == 0o600


def test_a_lease_is_written_kept_across_a_restart_and_removed(site, admin):
    machine = joined(site)
    server = admin.built(
        admin.create_server(admin.flavor("gpu", {"resources:PGPU": "2"}), name="<train> & 'co'")
    )
    path = machine.state_dir / "leases" / f"{server['id']}.json"
    lease = json.loads(path.read_text())
    assert (server["status"], lease["name"], lease["vcpus"], lease["memory_mb"]) == (
        "ACTIVE",
        "<train> & 'co'",
        2,
        1024,
    )
    assert [(each["address"], each["numa_node"], each["nearest_nics"]) for each in lease["devices"]] == [
        ("0000:12:00.0", 0, ["0000:11:00.0"]),
        ("0000:92:00.0", 1, ["0000:91:00.0"]),
    ]
    machine.stop_agent()
    admin.delete(f"/compute/v2.1/servers/{server['id']}")
    assert (path.exists(), admin.free("h", "PGPU")) == (True, 0)
    machine.start_agent()
    until(lambda: admin.is_gone(server["id"]))
    assert (path.exists(), admin.free("h", "PGPU")) == (False, 2)


def test_the_agent_carries_on_when_the_server_comes_back(site, admin):
    joined(site)
    site.stop()
    site.start()
    assert admin.built(admin.create_server(admin.flavor("cpu")))["status"] == "ACTIVE"


def test_a_gpu_that_vanished_since_the_last_report_fails_the_server_and_is_released(site, admin):
    machine = joined(site)
    (machine.sysfs / "bus/pci/devices/0000:12:00.0").unlink()
    server = admin.built(admin.create_server(admin.flavor("gpu", {"resources:PGPU": "2"})))
    assert "the GPU at 0000:12:00.0 is no longer there" in server["fault"]["message"]
    until(lambda: admin.free("h", "VCPU") == 32)


def test_an_older_desired_state_is_not_acted_on(site, admin, caplog):
    machine = joined(site)
    machine.stop_agent()
    (machine.state_dir / "workloads.version").write_text("1000000")
    (lease := machine.state_dir / "leases/from-a-newer-database.json").write_text("{}")
    machine.start_agent()
    until(lambda: "is older than the one applied here" in caplog.text)
    assert lease.exists()


def test_a_cloned_disk_does_not_take_over_the_host_that_it_was_copied_from(site):
    original, clone = joined(site), site.rack.add("clone", hardware.L4_SERVER)
    original.stop_agent()
    shutil.copytree(original.state_dir, clone.state_dir)
    clone.start_agent(site.admin.join_token())
    assert "was made on other hardware, for the host h" in str(until(lambda: clone.failure))


def test_a_revoked_agent_stops_and_rejoins_with_a_new_credential(site, admin):
    machine = joined(site)
    before = (machine.state_dir / "identity.json").read_text()
    admin.delete("/identity/hosts/h/credential")
    assert "--rejoin h" in str(until(lambda: machine.failure))
    machine.start_agent(admin.join_token(rejoin="h"))
    until(lambda: admin.host("h")["enabled"])
    assert json.loads(before)["credential"] not in (machine.state_dir / "identity.json").read_text()


def test_the_command_explains_what_it_lacks(site, tmp_path):
    base = [
        "agent",
        "--state-dir",
        tmp_path / "a",
        "--sysfs-root",
        hardware.write(tmp_path / "m", hardware.L4_SERVER, 1),
    ]
    assert "has not joined" in rackwright(*base, expect=1).stderr
    assert "join token is not known" in rackwright(*base, "--url", site.url, "--join", "x", expect=1).stderr
    assert (
        "not a Rackwright server"
        in rackwright(*base, "--url", f"{site.url}/image", "--join", "x", expect=1).stderr
    )
    assert "is not a sysfs" in rackwright(*base[:3], "--sysfs-root", tmp_path, expect=1).stderr
