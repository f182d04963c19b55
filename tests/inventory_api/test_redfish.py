"""Nodes with Redfish BMCs, through sushy and real sockets."""

import socket
import threading

import pytest

from rackwright.simulator import hardware
from rackwright.simulator.rack import Rack
from rackwright_common.errors import SetupError
from tests.harness.api import ScriptedHost, User
from tests.harness.commands import free_port
from tests.harness.site import write_config
from tests.harness.waiting import until


@pytest.fixture
def machine(site):
    made = site.rack.add("m", hardware.L4_SERVER)
    site.admin.enrol("m", made.driver_info)
    return made


def test_a_running_machine_is_power_cycled_inspected_powered_off_and_provided(admin, machine):
    machine.bmc.powered = True
    assert admin.provision("m", "manage", "manageable")["power_state"] == "power on"
    node = admin.provision("m", "inspect", "manageable")
    assert machine.bmc.commands == ["ForceOff", "Pxe", "On", "ForceOff"]
    assert (node["power_state"], node["properties"]["cpus"], node["last_error"]) == ("power off", 32, None)
    assert [each["pci_address"] for each in node["properties"]["accelerators"]] == [
        "0000:12:00.0",
        "0000:92:00.0",
    ]
    [port] = admin.get("/baremetal/v1/ports/detail")["ports"]
    assert (port["address"], port["pxe_enabled"]) == (hardware.mac(1), True)
    admin.provision("m", "provide", "available")


def test_a_wrong_password_names_the_bmc_and_can_be_corrected(admin, machine):
    right, machine.bmc.password = machine.bmc.password, "changed"
    error = admin.provision("m", "manage", "enroll")["last_error"]
    assert f"The BMC at {machine.driver_info['redfish_address']}" in error
    assert "refused redfish_username and redfish_password" in error
    admin.patch(
        "/baremetal/v1/nodes/m",
        [{"op": "replace", "path": "/driver_info/redfish_password", "value": "changed"}],
    )
    admin.patch(
        "/baremetal/v1/nodes/m",
        [{"op": "add", "path": "/driver_info", "value": admin.node("m")["driver_info"]}],
    )
    assert admin.provision("m", "manage", "manageable")["last_error"] is None
    assert right not in admin.story("m")


@pytest.mark.slow
def test_a_silent_bmc_fails_with_its_cause_and_delays_no_other(start_site):
    site = start_site("[redfish]\nread_timeout = 1\n")
    admin = site.admin
    with socket.create_server(("127.0.0.1", 0)) as silent:
        admin.enrol("silent", {"redfish_address": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        admin.put("/baremetal/v1/nodes/silent/states/provision", {"target": "manage"})
        admin.enrol("live", site.rack.add("live", hardware.L4_SERVER).driver_info)
        admin.provision("live", "manage", "manageable")
        admin.enrol("closed", {"redfish_address": f"http://127.0.0.1:{free_port()}"})
        assert "Connection refused" in admin.provision("closed", "manage", "enroll")["last_error"]
        assert "timed out" in admin.node_in("silent", "enroll")["last_error"]


@pytest.mark.parametrize(
    ("driver_info", "message"),
    [
        ({"redfish_username": "u"}, "driver_info.redfish_address: this field is required"),
        ({"redfish_address": "ftp://127.0.0.1"}, "must be a URL"),
        (
            {"redfish_address": "127.0.0.1", "redfish_system_id": "//127.0.0.2/x"},
            "driver_info.redfish_system_id",
        ),
    ],
)
def test_unusable_driver_info_is_refused_before_any_call(shared_site, driver_info, message):
    node = shared_site.admin.enrol(None, driver_info)
    path = f"/baremetal/v1/nodes/{node['uuid']}/states/provision"
    assert message in shared_site.admin.refusal(400, "PUT", path, {"target": "manage"})


def test_a_ramdisk_that_never_calls_back_times_out_and_is_powered_off(site, admin, machine):
    site.conf.set_override("inspect_wait_timeout", 1, group="conductor")
    machine.bmc.on_network_boot = lambda: None
    admin.provision("m", "manage", "manageable")
    node = admin.provision("m", "inspect", "inspect failed")
    assert "no ramdisk called back within 1 s" in node["last_error"]
    assert (node["power_state"], machine.bmc.powered) == ("power off", False)


def test_an_inspection_can_be_aborted_and_a_busy_node_takes_no_other_order(admin, machine):
    machine.bmc.on_network_boot = lambda: None
    admin.provision("m", "manage", "manageable")
    admin.provision("m", "inspect", "inspect wait")
    until(lambda: machine.bmc.powered)
    assert "is busy" in admin.refusal(
        409, "PUT", "/baremetal/v1/nodes/m/states/power", {"target": "power off"}
    )
    admin.delete("/baremetal/v1/nodes/m", expect=409)
    assert "aborted" in admin.provision("m", "abort", "inspect failed")["last_error"]
    assert not machine.bmc.powered


def test_a_bmc_that_ignores_the_order_is_asked_once_and_then_reported(site, admin, machine):
    site.conf.set_override("power_state_change_timeout", 1, group="conductor")
    machine.bmc.reset = machine.bmc.commands.append
    admin.put("/baremetal/v1/nodes/m/states/power", {"target": "power on"})
    assert "did not reach power on within 1 s" in admin.node_in("m", "enroll")["last_error"]
    assert machine.bmc.commands == ["On"]


@pytest.mark.slow
def test_after_a_crash_in_mid_call_the_successor_looks_before_it_repeats(spawn, tmp_path):
    config = write_config(tmp_path, "", "[reconciler]\nlease_time = 0.5\n[redfish]\nread_timeout = 1\n")
    first = spawn("serve", "--config-file", config, "--listen", "127.0.0.1:0")
    rack, admin, killed = (
        Rack(tmp_path / "rack", first.url),
        User.admin_of(tmp_path / "state"),
        threading.Event(),
    )
    machine = rack.add("m", hardware.L4_SERVER)
    obey = machine.bmc.reset
    machine.bmc.reset = lambda kind: (first.kill(), obey(kind), killed.set())
    try:
        admin.enrol("m", machine.driver_info)
        admin.put("/baremetal/v1/nodes/m/states/power", {"target": "power on"})
        assert killed.wait(60)
        assert spawn("serve", "--config-file", config, "--listen", admin.url.removeprefix("http://")).url
        assert (admin.node_in("m", "enroll")["power_state"], machine.bmc.commands) == ("power on", ["On"])
    finally:
        rack.close()


def test_a_managed_node_is_recognised_when_its_machine_joins(admin, machine):
    admin.provision("m", "manage", "manageable")
    ScriptedHost(admin.url, "h", mac=hardware.mac(1)).join(admin.join_token())
    assert [node["provision_state"] for node in admin.get("/baremetal/v1/nodes")["nodes"]] == ["active"]


def test_a_second_node_for_a_running_host_cannot_stop_it(admin, machine):
    ScriptedHost(admin.url, "h", mac=hardware.mac(1)).join(admin.join_token())
    assert "same machine as node h" in admin.provision("m", "manage", "enroll")["last_error"]
    admin.put("/baremetal/v1/nodes/m/states/power", {"target": "power off"}, expect=400)
    assert machine.bmc.commands == []


def test_a_bmc_that_stumbles_after_power_on_does_not_fail_the_inspection(admin, machine):
    admin.provision("m", "manage", "manageable")
    documents, stumbles = machine.bmc.documents, [ConnectionResetError] * 3

    def stumbling():
        if machine.bmc.powered and stumbles:
            raise stumbles.pop()
        return documents()

    machine.bmc.documents = stumbling
    assert (admin.provision("m", "inspect", "manageable")["power_state"], stumbles) == ("power off", [])


def test_a_password_in_the_address_is_refused(admin):
    node = {"driver": "redfish", "driver_info": {"redfish_address": "https://root:hunter2@127.0.0.1"}}
    assert "hunter2" not in admin.refusal(400, "POST", "/baremetal/v1/nodes", node)


def test_a_missing_key_stops_the_start_until_it_is_given_up(site, admin, machine):
    site.stop()
    (site.state_dir / "secret.key").unlink()
    with pytest.raises(SetupError, match=r"secret\.key is missing"):
        site.start()
    (site.state_dir / "secret.key").touch()
    site.start()
    admin.patch(
        "/baremetal/v1/nodes/m", [{"op": "add", "path": "/driver_info", "value": machine.driver_info}]
    )
    admin.provision("m", "manage", "manageable")
