import base64
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from inventory_api import reports
from rackwright import assembly, options
from rackwright.simulator import hardware
from rackwright_common.db.database import Database
from rackwright_common.errors import SetupError
from tests.harness.api import Http, User
from tests.harness.commands import rackwright
from tests.harness.reports import large_report, lldp, mac, report
from tests.harness.site import Site, write_config
from tests.harness.waiting import until

API = "/v1/introspection"


def test_an_inspection_is_started_followed_aborted_and_listed(discovering, number):
    admin, name = discovering.admin, f"n{number}"
    admin.enrol(name, inspect_interface="fake", extra={"serial_number": f"SN-{number}"})
    assert "never been inspected" in admin.refusal(404, "GET", f"{API}/{name}")
    admin.post(f"{API}/{name}", expect=202)
    waiting = until(lambda: (status := admin.get(f"{API}/{name}"))["state"] == "waiting" and status)
    assert (waiting["finished"], waiting["finished_at"]) == (False, None)
    assert waiting in admin.get(f"{API}?state=waiting,starting")["introspection"]
    admin.post(f"{API}/{name}", expect=409)
    admin.post(f"{API}/{name}/abort", expect=202)
    aborted = admin.get(f"{API}?state=error&limit=1")["introspection"][0]
    assert (aborted["uuid"], aborted["finished"], aborted["error"][:20]) == (
        waiting["uuid"],
        True,
        "Canceled by operator",
    )
    admin.post(f"{API}/{name}/abort", expect=409)
    admin.node_in(name, "inspect failed")
    admin.post(f"{API}/{name}?manage_boot=0", expect=202)
    assert discovering.call_back(body := report(number))["provision_state"] == "manageable"
    assert admin.get(f"{API}/{name}")["state"] == "finished"
    assert admin.get(f"{API}/{name}/data/unprocessed") == body
    assert discovering.anyone.post("/v1/continue", body)["uuid"] == waiting["uuid"]
    discovering.anyone.post("/v1/continue", report(number, gpus=1), expect=404)


def test_an_unmanaged_boot_and_power_off_false_leave_the_power_alone(site, admin):
    machine = site.rack.add("m", hardware.L4_SERVER)
    admin.enrol("m", machine.driver_info)
    admin.provision("m", "manage", "manageable")
    admin.post(f"{API}/m?manage_boot=false")
    machine.bmc.on_network_boot()
    admin.inspected("m")
    with site.options("processing", power_off=False):
        admin.provision("m", "inspect", "manageable")
    assert machine.bmc.commands == ["Pxe", "On"]


def test_logs_are_kept_and_those_of_a_failure_are_written_out(discovering, number, tmp_path):
    body = report(number) | {"logs": base64.b64encode(b"archive").decode()}
    with discovering.options("processing", ramdisk_logs_dir=str(tmp_path / "logs")):
        node = discovering.call_back(body)
        assert not (tmp_path / "logs").exists()
        with discovering.rules({"actions": [{"op": "fail", "args": ["no"]}]}):
            discovering.inspect_again(node, body)
    assert [path.read_bytes() for path in (tmp_path / "logs").iterdir()] == [b"archive"]
    assert discovering.admin.request("GET", f"{API}/{node['uuid']}/logs").content == b"archive"


def test_store_data_none_keeps_no_report(discovering, number):
    with discovering.options("processing", store_data="none"):
        node = discovering.call_back(report(number))
        assert "store_data is none" in discovering.admin.refusal(404, "GET", f"{API}/{node['uuid']}/data")
    with discovering.runtime.db.read() as conn:
        assert (node["properties"]["cpus"], reports.heads(conn, node["uuid"])) == (64, [])


def test_lookup_gives_one_token_for_each_boot_and_heartbeats_need_it(discovering, number):
    anyone, node = discovering.anyone, discovering.admin.await_callback(f"n{number}", mac(number))
    lookup, heartbeat = (
        f"/baremetal/v1/lookup?addresses=zz,{mac(number).upper()}",
        f"/baremetal/v1/heartbeat/{node['uuid']}",
    )
    first, second = anyone.get(lookup), anyone.get(lookup)
    assert (first["node"]["uuid"], second["config"]["agent_token"]) == (node["uuid"], "******")
    body = {"callback_url": "http://127.0.0.1:9999", "agent_token": first["config"]["agent_token"]}
    anyone.post(heartbeat, body | {"agent_token": "******"}, expect=400)
    anyone.post(heartbeat, body, expect=202)
    for version, status in (("1.83", 404), ("1.84", 202)):
        anyone.post(
            "/baremetal/v1/continue_inspection",
            report(number),
            expect=status,
            headers={"OpenStack-API-Version": f"baremetal {version}"},
        )
    assert body["agent_token"] not in json.dumps(discovering.admin.inspected(node["uuid"]))
    anyone.get(lookup, expect=404)
    anyone.post(heartbeat, body, expect=404)


def test_diff_shows_a_lost_dimm_disk_and_gpu_and_a_moved_cable(discovering, number):
    node, after = discovering.call_back(report(number, gpus=3)), report(number, gpus=3, disks=1)
    assert "no earlier report" in discovering.admin.refusal(404, "GET", f"{API}/{node['uuid']}/diff")
    after["dmi"]["memory"]["devices"][2] |= {"Size": "No Module Installed"}
    del after["pci_devices"][2]
    after["pci_devices"][0]["bus"] = "0000:02:00.0"
    after["lldp_raw"]["eth1"] = lldp("swp9", name="leaf2")
    discovering.inspect_again(node, after)
    shown = rackwright("node", "diff", node["uuid"], "--state-dir", discovering.state_dir).stdout
    assert [" ".join(line.split()) for line in shown.splitlines()[2:]] == [
        f"lost disk D{number}-1 1031 GB Fast Disk -",
        f"lost DIMM A2 64 GB, serial M{number}-2 -",
        "lost accelerator 0000:30:00.0 GPU 10de:2330 -",
        f"changed cable {mac(number, 1)} leaf1 port swp{number}/1 leaf2 port swp9",
    ]


def test_outliers_differ_from_most_of_their_own_model(start_site):
    site = start_site("[processing]\nnode_not_found_hook = enroll\n")
    other_model = report(9, gpus=0, system_vendor={"product_name": "Small"})
    bodies = [
        report(1),
        report(2),
        report(3, gpus=1),
        report(4, memory={"physical_mb": 192 * 1024}),
        report(5),
        other_model,
    ]
    uuids = [site.call_back(body)["uuid"] for body in bodies]
    found = json.loads(rackwright("node", "outliers", "--json", "--state-dir", site.state_dir).stdout)
    assert found["compared"] == 5
    assert {(each["node_uuid"], each["part"], each["has"], each["usual"]) for each in found["outliers"]} == {
        (uuids[2], "accelerators", "1 x GPU 10de:2330", "2 x GPU 10de:2330"),
        (uuids[3], "memory", "192 GiB", "256 GiB"),
    }


@pytest.mark.slow
def test_every_acknowledged_callback_finishes_after_kill_9(spawn, tmp_path, database_url):
    """A rule that waits on a silent port holds processing up, so the kill surely lands before it ends."""
    config = write_config(
        tmp_path, database_url, "[processing]\nnode_not_found_hook = enroll\n[reconciler]\nlease_time = 1\n"
    )
    first = spawn("serve", "--config-file", config, "--listen", "127.0.0.1:0")
    anyone, admin = Http(first.url), User.admin_of(tmp_path / "state")
    known = [admin.await_callback(f"n{number}", mac(number))["uuid"] for number in range(8)]
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(16) as pool:
        call = {
            "url": f"http://127.0.0.1:{silent.getsockname()[1]}/",
            "timeout": 1,
            "retries": 1,
            "backoff_factor": 0,
        }
        rule = admin.post("/baremetal/v1/inspection_rules", {"actions": [{"op": "api-call", "args": call}]})
        uuids = list(
            pool.map(lambda number: anyone.post("/v1/continue", large_report(number))["uuid"], range(16))
        )
        first.kill()
    with closing(Database(options.load([config], None)[0])) as db, db.write() as conn:
        unfinished = (
            conn.exec_driver_sql("SELECT uuid FROM nodes WHERE step = 'process callback'").scalars().all()
        )
        conn.exec_driver_sql(f"DELETE FROM inspection_rules WHERE uuid = '{rule['uuid']}'")
    assert (len(unfinished), uuids[:8]) == (16, known)
    assert spawn("serve", "--config-file", config, "--listen", admin.url.removeprefix("http://")).url
    for uuid in uuids:
        node = admin.inspected(uuid)
        assert (node["provision_state"], node["last_error"]) == (
            "manageable" if uuid in known else "enroll",
            None,
        )
        assert len(admin.get(f"{API}/{uuid}/data")["inventory"]["interfaces"]) == 6


OLD_CONFIG = """[DEFAULT]
listen_address = 127.0.0.1
listen_port = 0
auth_strategy = noauth
transport_url = fake://
timeout = 900
rootwrap_config = /etc/ironic-inspector/rootwrap.conf
[{filter_section}]
dnsmasq_interface = lo
manage_firewall = True
[pxe_filter]
driver = dnsmasq
[processing]
add_ports = active
keep_ports = present
store_data = {store_data}
processing_hooks = $default_processing_hooks,extra_hardware,raid_device
node_not_found_hook = enroll
[discovery]
enroll_node_driver = agent_ipmitool
[ironic]
password = "hunter2$$"
[swift]
container = data
"""


@pytest.mark.parametrize(("filter_section", "store_data"), [("firewall", "swift"), ("iptables", "database")])
def test_an_inspector_conf_loads_with_one_line_for_each_option_that_does_not_apply(
    tmp_path, filter_section, store_data
):
    path = tmp_path / "inspector.conf"
    path.write_text(OLD_CONFIG.format(filter_section=filter_section, store_data=store_data))
    conf, notes = options.load([path], tmp_path / "state")
    lines = [4, 5, 7, 10, *[16] * (store_data == "swift"), 22, 24]
    assert [int(note.split(":")[1]) for note in notes if " does not apply: " in note] == lines
    assert (len(notes), "hunter2" in str(notes)) == (len(lines), False)
    assert (conf.firewall.dnsmasq_interface, conf.conductor.inspect_wait_timeout, conf.auth_strategy) == (
        "lo",
        900,
        "local",
    )
    with assembly.running(conf, None) as running:
        uuid = Http(running.url).post("/v1/continue", report(1))["uuid"]
        assert User.admin_of(tmp_path / "state").inspected(uuid)["driver"] == "agent_ipmitool"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            "[discovery]\nenroll_node_driver = agent_ssh",
            "agent_ssh is not supported. Use ipmi with VirtualBMC",
        ),
        ("[discovery]\nbmc_networks = 10.0.0.0/33", r"conf:\d+: \[discovery\] bmc_networks is not valid"),
        ("[dnsmasq]\nsubnet = 10.0.0.0/24 range=10.0.1.1-10.0.1.9", "10.0.1.1 is not in 10.0.0.0/24"),
        ("[dnsmasq]\nsubnet = 10.0.0.0/24 rnage=1", "Did you mean range?"),
        ("[dnsmasq]\nsubnet = 10.0.0.0/24 proxy", r"needs \[firewall\] dnsmasq_interface"),
        ("[pci_devices]\nalias = h100", "it must be like"),
    ],
)
def test_a_bad_option_stops_the_start(tmp_path, lines, message):
    with pytest.raises(SetupError, match=message):
        Site(tmp_path, "", lines)
