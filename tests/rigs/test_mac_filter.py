"""Who gets a lease from the real dnsmasq, asked by a real DHCP client."""

import shutil

import psutil
import pytest

from tests.harness.commands import RACKWRIGHT, rackwright, run
from tests.harness.network import ip
from tests.harness.site import write_config
from tests.harness.waiting import until
from tests.rigs.conftest import LEASING, SERVER

pytestmark = pytest.mark.rig
WAITING, IDLE, STRANGER = "52:54:00:77:00:a1", "52:54:00:77:00:a2", "52:54:00:77:00:a3"
FILTERS = pytest.mark.parametrize("driver", ["dnsmasq", "nftables"])


def enrol_both(admin):
    admin.await_callback("waiting", WAITING)
    admin.enrol("idle")
    admin.post("/baremetal/v1/ports", {"node_ident": "idle", "address": IDLE})


def dnsmasq_of(lab):
    return [child for child in psutil.Process(lab.server.process.pid).children() if child.name() == "dnsmasq"]


@FILTERS
@pytest.mark.parametrize("discovery", ["enroll", ""])
def test_only_a_machine_that_should_boot_gets_a_lease(lab, driver, discovery):
    lab.serve(
        LEASING, config=f"[pxe_filter]\ndriver = {driver}\n[processing]\nnode_not_found_hook = {discovery}\n"
    )
    client = lab.neighbour("client")
    enrol_both(lab.admin)
    assert until(lambda: client.lease(WAITING)).startswith("10.77.0.")
    until(lambda: client.lease(IDLE) is None, limit=10)
    assert bool(client.lease(STRANGER)) == bool(discovery)
    lab.admin.provision("waiting", "abort", "inspect failed")
    until(lambda: client.lease(WAITING) is None, limit=10)


def test_with_no_filter_every_machine_gets_a_lease(lab):
    lab.serve(LEASING, config="[pxe_filter]\ndriver = none\n")
    enrol_both(lab.admin)
    assert lab.neighbour("client").lease(IDLE)


@FILTERS
def test_the_filter_is_right_again_after_a_crash(lab, driver):
    config, client = f"[pxe_filter]\ndriver = {driver}\nsync_period = 0.5\n", lab.neighbour("client")
    lab.serve(LEASING, config=config)
    enrol_both(lab.admin)
    until(lambda: client.lease(WAITING))
    [orphan] = dnsmasq_of(lab)
    lab.server.kill()

    # Another copy of the service, which runs no dnsmasq, changes both nodes meanwhile.
    other = lab.spawn(
        "service", "inventory", "--listen", "127.0.0.1:5050", "--config-file", write_config(lab.folder, "")
    )
    assert other.url
    for name, verb in (("waiting", "abort"), ("idle", "manage")):
        lab.admin.put(f"/v1/nodes/{name}/states/provision", {"target": verb})
    until(lambda: lab.admin.get("/v1/nodes/idle")["provision_state"] == "manageable")
    lab.admin.put("/v1/nodes/idle/states/provision", {"target": "inspect"})
    until(lambda: lab.admin.get("/v1/nodes/idle")["provision_state"] == "inspect wait")
    other.stop()

    lab.serve(LEASING, config=config)
    assert not orphan.is_running() or orphan.status() == "zombie"
    assert (client.lease(WAITING), bool(client.lease(IDLE))) == (None, True)

    dnsmasq_of(lab)[0].kill()
    run(["nft", "flush", "ruleset"])
    until(lambda: client.lease(IDLE))
    assert client.lease(WAITING) is None
    lab.server.stop()
    assert (client.lease(IDLE), run(["nft", "list", "ruleset"]).stdout) == (None, "")


@FILTERS
def test_a_subnet_behind_a_relay_is_served_and_filtered(lab, driver):
    router = lab.neighbour("router")
    router.ip(
        "addr add 10.77.0.2/24 dev eth0",
        "link add br1 type bridge",
        "addr add 10.78.0.1/24 dev br1",
        "link set br1 up",
    )
    ip("route add 10.78.0.0/24 via 10.77.0.2")
    options = "--no-daemon", "--conf-file=/dev/null", "--port=0", f"--dhcp-relay=10.78.0.1,{SERVER}"
    lab.spawn(*options, program=[*router.prefix, "dnsmasq"]).says("relay")
    far = "10.78.0.0/24 range=10.78.0.10-10.78.0.20 router=10.78.0.1"
    lab.serve(LEASING, far, config=f"[pxe_filter]\ndriver = {driver}\n")
    enrol_both(lab.admin)
    client = lab.neighbour("client", "br1", behind=router)
    assert until(lambda: client.lease(WAITING)).startswith("10.78.0.")
    assert client.lease(IDLE) is None


def test_a_port_in_use_stops_the_start_and_the_printed_settings_are_valid(lab):
    config = write_config(
        lab.folder, "", f"[firewall]\ndnsmasq_interface = br0\n[dnsmasq]\nsubnet = {LEASING}\n"
    )
    where = "--config-file", config, "--listen", "0.0.0.0:5050"
    (lab.folder / "theirs.conf").write_text(rackwright("boot", "settings", "dnsmasq", *where).stdout)
    options = (
        f"--no-daemon --conf-file={lab.folder}/theirs.conf --port=0 --leasefile-ro "
        "--dhcp-range=10.77.0.5,10.77.0.9"
    )
    lab.spawn(*options.split(), program=["dnsmasq"]).says("IP range")
    assert "Address already in use" in rackwright("serve", *where, expect=1).stderr


def test_dhcp_passes_to_another_machine_when_the_first_dies(lab):
    other, client = lab.neighbour("other"), lab.neighbour("client")
    other.ip("addr add 10.77.0.2/24 dev eth0")
    lab.serve(LEASING, config="[pxe_filter]\ndriver = none\n[reconciler]\nlease_time = 2\n")
    until(lambda: client.lease(IDLE))
    (home := lab.folder / "other").mkdir()
    shutil.copytree(lab.state_dir, home / "state", ignore=shutil.ignore_patterns("rackwright.db*"))
    config = write_config(
        home,
        f"sqlite:///{lab.state_dir}/rackwright.db",
        "[DEFAULT]\nlisten_address = 0.0.0.0\n[pxe_filter]\ndriver = none\n[reconciler]\nlease_time = 2\n"
        f"[firewall]\ndnsmasq_interface = eth0\n[dnsmasq]\nsubnet = {LEASING}\n",
    )
    second = lab.spawn("service", "inspector", "--config-file", config, program=[*other.prefix, *RACKWRIGHT])
    second.says("This one stands by")
    assert second.url
    assert "dnsmasq" not in [child.name() for child in psutil.Process(second.process.pid).children()]
    [first] = dnsmasq_of(lab)
    lab.server.kill(), first.kill()
    until(lambda: client.lease(IDLE))
    assert "This machine now serves DHCP" in second.output
    second.stop()
