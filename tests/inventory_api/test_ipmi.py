"""The ipmi driver: pyghmi against OpenIPMI's simulator, and against BMCs that never answer."""

import socket
from contextlib import ExitStack, closing

import psutil
import pytest

from tests.harness.commands import free_port
from tests.harness.ipmi import PASSWORD, IpmiSim
from tests.harness.waiting import until

NODES = "/baremetal/v1/nodes"


@pytest.fixture
def database_url():
    return ""


@pytest.fixture
def bmc(tmp_path):
    with closing(IpmiSim(tmp_path / "bmc", "127.0.0.1", free_port())) as made:
        yield made


def power(admin, target, state):
    admin.put(f"{NODES}/m/states/power", {"target": target})
    return admin.node_in("m", state)


@pytest.mark.real
@pytest.mark.parametrize("driver", ["ipmi", "agent_ipmitool", "pxe_ipmitool"])
def test_power_and_boot_device(site, admin, bmc, driver):
    node = admin.enrol("m", bmc.driver_info, driver=driver)
    assert (node["driver"], node["driver_info"]["ipmi_password"]) == (driver, "******")
    assert admin.provision("m", "manage", "manageable")["power_state"] == "power off"
    admin.put(f"{NODES}/m/management/boot_device", {"boot_device": "disk", "persistent": True}, expect=204)
    assert admin.get(f"{NODES}/m/management/boot_device")["boot_device"] == "disk"
    for target, state in (("power on", "on"), ("rebooting", "on"), ("soft power off", "off")):
        assert (power(admin, target, "manageable")["power_state"], bmc.powered) == (
            f"power {state}",
            state == "on",
        )
    assert bmc.commands[1:] == ["set power 1", "set power 0", "set power 1", "set shutdown 1"]
    assert PASSWORD.encode() not in b"".join(
        path.read_bytes() for path in site.state_dir.glob("rackwright.db*")
    )


@pytest.mark.real
@pytest.mark.parametrize("wrong", [{"ipmi_password": "wrong"}, {"ipmi_username": "nobody"}])
def test_wrong_credentials_name_the_bmc_and_the_cause(admin, bmc, wrong):
    admin.enrol("m", bmc.driver_info | wrong, driver="ipmi")
    error = admin.provision("m", "manage", "enroll")["last_error"]
    assert (
        f"The BMC at 127.0.0.1:{bmc.driver_info['ipmi_port']} failed to read the power state: it refused "
        "ipmi_username" in error
    )


@pytest.mark.real
def test_fifty_dead_bmcs_do_not_delay_a_live_one(admin, bmc):
    """The live one is done while every dead one still waits for its first answer."""
    with ExitStack() as stack:
        silent = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(50)]
        for number, listener in enumerate(silent):
            listener.bind(("127.0.0.1", 0))
            admin.enrol(
                f"dead{number}",
                {"ipmi_address": "127.0.0.1", "ipmi_port": listener.getsockname()[1]},
                driver="ipmi",
            )
        admin.enrol("m", bmc.driver_info, driver="ipmi")
        for number in range(50):
            admin.put(f"{NODES}/dead{number}/states/provision", {"target": "manage"})
        for listener in silent:
            listener.settimeout(60)
            assert listener.recv(100)
        admin.provision("m", "manage", "manageable")
        assert len(admin.get(f"{NODES}?provision_state=verifying")["nodes"]) == 50
        assert "nothing answers on that UDP port" in admin.node_in("dead49", "enroll")["last_error"]


@pytest.mark.real
def test_the_workers_parent_is_replaced_when_it_dies(admin, bmc):
    admin.enrol("m", bmc.driver_info, driver="ipmi")
    admin.provision("m", "manage", "manageable")
    [parent] = [child for child in psutil.Process().children() if "ipmi_worker_main" in str(child.cmdline())]
    parent.kill()
    until(lambda: parent.status() == "zombie")
    assert power(admin, "power on", "manageable")["power_state"] == "power on"


def test_a_silent_bmc_is_given_up_at_the_time_limit(start_site):
    admin = start_site("[ipmi]\ncommand_retry_timeout = 1\n").admin
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        admin.enrol("m", {"ipmi_address": "127.0.0.1", "ipmi_port": silent.getsockname()[1]}, driver="ipmi")
        refusal = admin.refusal(502, "GET", f"{NODES}/m/management/boot_device")
        assert (
            f"The BMC at 127.0.0.1:{silent.getsockname()[1]} failed to read the boot device: no answer came"
            in refusal
        )


@pytest.mark.parametrize(
    ("driver_info", "message"),
    [
        ({"ipmi_username": "u"}, "ipmi_address: this field is required"),
        ({"ipmi_address": "127.0.0.1:623"}, "A port goes in ipmi_port"),
        ({"ipmi_address": "127.0.0.256"}, "must be an IP address"),
        ({"ipmi_address": "127.0.0.1", "ipmi_bridging": "single"}, "ipmi_bridging"),
    ],
)
def test_unusable_driver_info_is_named(shared_site, driver_info, message):
    node = shared_site.admin.enrol(None, driver_info, driver="ipmi")
    assert message in shared_site.admin.get(f"{NODES}/{node['uuid']}/validate")["power"]["reason"]
