import json

import pytest

from tests.harness.waiting import until


@pytest.mark.captures
def test_a_real_servers_one_gpu_is_reported_and_given_to_a_server(admin, capture, spawn, tmp_path):
    join = ["--join", admin.join_token(), "--url", admin.url, "--name", "p100"]
    agent = spawn("agent", *join, "--state-dir", tmp_path / "agent", "--sysfs-root", capture("vm-p100"))
    [device] = until(lambda: admin.get("/accelerator/v2/devices")["devices"])
    assert (device["type"], device["model"], device["hostname"]) == ("GPU", "10de:15f8", "p100")
    assert until(lambda: admin.free("p100", "VCPU")) == 8
    assert admin.free("p100", "MEMORY_MB") == 30601816 // 1024 - 512

    admin.post("/accelerator/v2/device_profiles", [{"name": "p100", "groups": [{"resources:PGPU": "1"}]}])
    flavor = admin.flavor("gpu", specs={"accel:device_profile": "p100", "resources:DISK_GB": "0"})
    server = admin.built(admin.create_server(flavor))
    lease = json.loads((tmp_path / f"agent/leases/{server['id']}.json").read_text())
    assert (server["status"], [each["address"] for each in lease["devices"]]) == ("ACTIVE", ["0000:06:00.0"])
    assert "without 1 free PGPU" in admin.built(admin.create_server(flavor))["fault"]["message"]
    assert agent.stop() == 0
