"""rackwright serve as a process: starting, stopping, and being killed."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.harness.api import H100, User
from tests.harness.commands import rackwright
from tests.harness.site import write_config
from tests.harness.waiting import until


@pytest.mark.slow
def test_first_start_second_start_and_clean_stop(spawn, tmp_path):
    state, config = tmp_path / "state", tmp_path / "a.conf"
    config.write_text("[DEFAULT]\ndebgu = true\n")
    first = spawn("serve", "--state-dir", state, "--listen", "127.0.0.1:0", "--config-file", config)
    url, admin = first.url, User.admin_of(state)
    assert "Did you mean debug?" in first.output
    assert [
        path.stat().st_mode & 0o777 for path in (state, state / "clouds.yaml", state / "rackwright.db")
    ] == [0o700, 0o600, 0o600]
    request_id = admin.request("GET", "/baremetal/v1/nodes").headers["X-OpenStack-Request-Id"]
    first.says(rf"\[{request_id} admin\] 127.0.0.1 GET /baremetal/v1/nodes 200")

    assert "Another 'rackwright serve' is using" in rackwright("serve", "--state-dir", state, expect=1).stderr
    taken = ["--state-dir", tmp_path / "other", "--listen", url.removeprefix("http://")]
    assert "the port is in use" in rackwright("serve", *taken, expect=1).stderr

    host = admin.add_host("h")
    before = yaml.safe_load((state / "clouds.yaml").read_text())["clouds"]["rackwright"]["auth"]
    with ThreadPoolExecutor(1) as pool:
        work = host.get("/placement/agent/work?after=0&wait=0")
        poll = pool.submit(host.get, f"/placement/agent/work?after={work['version']}&wait=60")
        for _ in range(20):  # Time for the poll to arrive.
            admin.get("/healthz")
        assert not poll.done()
        assert first.stop() == 0
        assert poll.result() == work
    assert first.output.endswith("Stopped.\n")
    assert " ERROR " not in first.output

    second = spawn("serve", "--state-dir", state, "--listen", "127.0.0.1:0")
    expected = before | {"auth_url": f"{second.url}/identity"}
    assert yaml.safe_load((state / "clouds.yaml").read_text())["clouds"]["rackwright"]["auth"] == expected
    assert User.admin_of(state).host("h")["name"] == "h"


@pytest.mark.slow
def test_all_that_was_acknowledged_finishes_after_kill_9(spawn, tmp_path, database_url):
    config = write_config(tmp_path, database_url, "[reconciler]\nlease_time = 1\n")
    first = spawn("serve", "--config-file", config, "--listen", "127.0.0.1:0")
    address, admin = first.url.removeprefix("http://"), User.admin_of(tmp_path / "state")
    host, flavor = admin.add_host("h", gpus=[H100] * 4), admin.flavor("gpu", {"resources:PGPU": "1"})
    macs = [f"52:54:00:00:01:{number:02x}" for number in range(8)]
    for number, mac in enumerate(macs):
        admin.await_callback(f"n{number}", mac)

    def call_back(mac):
        admin.post("/v1/continue", {"inventory": {"interfaces": [{"mac_address": mac}], "cpu": {"count": 4}}})

    with ThreadPoolExecutor(14) as pool:
        callbacks = pool.map(call_back, macs)
        servers = list(pool.map(admin.create_server, [flavor] * 6))
        list(callbacks)
    first.kill()

    assert spawn("serve", "--config-file", config, "--listen", address).url
    for number in range(len(macs)):
        assert admin.node_in(f"n{number}", "manageable")["properties"]["cpus"] == 4
    assert sorted(admin.decided(server)["status"] for server in servers) == ["BUILD"] * 4 + ["ERROR"] * 2
    assert len({json.dumps(workload["devices"]) for workload in host.desired()["workloads"]}) == 4
    host.confirm()
    assert until(lambda: sum(admin.server(server)["status"] == "ACTIVE" for server in servers)) == 4
