"""The whole path with the openstack command and the generated clouds.yaml."""

import functools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from accel_agent.pci.bitstreams import PROGRAMMABLE
from rackwright.simulator import hardware
from tests.harness import commands
from tests.harness.api import gpu_report
from tests.harness.waiting import until

pytestmark = pytest.mark.real


@pytest.fixture
def database_url():
    return ""


@pytest.fixture
def openstack(site):
    return lambda line, **more: commands.openstack(site.state_dir, *line.split(), **more)


def test_from_an_unknown_machine_to_a_gpu_workload(site, openstack):
    do = functools.partial(openstack, as_json=False)
    machine = site.rack.add("gpu-1", hardware.L4_SERVER)
    access = " ".join(f"--driver-info {key}={value}" for key, value in machine.driver_info.items())
    node = openstack(f"baremetal node create --name gpu-1 --driver redfish {access}")
    assert node["driver_info"]["redfish_password"] == "******"
    do("baremetal node set gpu-1 --property rack=a1")
    for verb in ("manage", "inspect", "provide"):
        do(f"baremetal node {verb} gpu-1 --wait 60")
    [listed] = openstack("baremetal node list")
    assert (listed["name"], listed["provision_state"], listed["power_state"]) == (
        "gpu-1",
        "available",
        "power off",
    )
    assert openstack("baremetal node show gpu-1")["properties"]["cpus"] == 32
    assert [port["address"] for port in openstack("baremetal port list --node gpu-1")] == [hardware.mac(1)]
    assert (
        json.loads(do("baremetal node inventory save gpu-1").stdout)["inventory"]["cpu"]["socket_count"] == 2
    )

    machine.start_agent(site.admin.join_token())
    until(lambda: site.admin.get("/accelerator/v2/devices")["devices"])
    assert [each["type"] for each in openstack("accelerator device list")] == ["NIC", "GPU"] * 2
    assert len(openstack("resource provider list")) == 5

    openstack("aggregate create --zone east rack-a")
    openstack("aggregate add host rack-a gpu-1")
    assert [(each["Name"], each["Availability Zone"]) for each in openstack("aggregate list")] == [
        ("rack-a", "east")
    ]
    assert openstack("availability zone list --compute") == [
        {"Zone Name": name, "Zone Status": "available"} for name in ("east", "internal")
    ]
    openstack("accelerator device profile create two --group resources:PGPU=2")
    openstack("flavor create --vcpus 4 --ram 4096 --property accel:device_profile=two gpu.2")
    assert [each["Name"] for each in openstack("flavor list") + openstack("image list")] == ["gpu.2", "lease"]

    create = "server create --image lease --flavor gpu.2 --availability-zone east --wait"
    server = openstack(f"{create} train")
    assert (server["status"], server["OS-EXT-SRV-ATTR:host"]) == ("ACTIVE", "gpu-1")
    assert [each["state"] for each in openstack("accelerator arq list")] == ["Bound"] * 2
    do(f"{create} late", expect=1)
    assert "without 2 free PGPU" in openstack("server show late")["fault"]["message"]
    listed = [
        (each["Name"], each["Status"], each["Image"], each["Flavor"]) for each in openstack("server list")
    ]
    assert listed == [("late", "ERROR", "lease", "gpu.2"), ("train", "ACTIVE", "lease", "gpu.2")]
    assert len(openstack("server list --project admin --user admin")) == 2
    do("server delete --wait train late")
    assert site.admin.free("gpu-1", "PGPU") == 2


def test_the_client_shows_our_reasons(openstack):
    assert (
        "agent_ssh is not supported"
        in openstack("baremetal node create --driver agent_ssh", as_json=False, expect=1).stderr
    )
    refused = openstack("aggregate create --zone a:b x", as_json=False, expect=1)
    assert "must not be blank or hold ':'" in refused.stderr


def test_every_accelerator_command(site, openstack):
    def accelerator(line, **more):
        return openstack(f"accelerator {line}", **more)

    admin, do = site.admin, functools.partial(accelerator, as_json=False)
    host = admin.add_host("h")
    host.report(gpu_report(0, "09c4", type="FPGA", unit={"resource_class": "FPGA", "traits": [PROGRAMMABLE]}))
    [device], [unit] = admin.devices(), admin.units()

    assert [each["uuid"] for each in accelerator("device list")] == [device["uuid"]]
    do(f"device disable {device['uuid']}")
    assert (accelerator(f"device show {device['uuid']}")["status"], admin.free("h", "FPGA")) == (
        "maintaining",
        0,
    )
    do(f"device enable {device['uuid']}")

    assert [each["name"] for each in accelerator("deployable list")] == ["h_0000:10:00.0"]
    image = admin.upload("kernel", b"bits")
    with ThreadPoolExecutor(1) as pool:
        programmed = pool.submit(accelerator, f"deployable program {unit['uuid']} {image}")
        until(lambda: programmed.done() or host.attachments())
        host.confirm_devices()
    assert programmed.result()["name"] == accelerator(f"deployable show {unit['uuid']}")["name"]
    assert admin.get(f"/accelerator/v2/deployables/{unit['uuid']}")["bitstream_id"] == image

    attribute = accelerator(f"device attribute create {unit['uuid']} owner lab")["uuid"]
    assert accelerator(f"device attribute show {attribute}")["value"] == "lab"
    assert {"owner", "rc"} <= {each["key"] for each in accelerator("device attribute list")}
    do(f"device attribute delete {attribute}")

    profile = accelerator("device profile create one --group resources:FPGA=1 --description mine")["uuid"]
    assert accelerator("device profile show one")["uuid"] == profile
    assert [each["name"] for each in accelerator("device profile list")] == ["one"]

    server = admin.decided(admin.create_server(admin.flavor("plain")))["id"]
    arq = accelerator("arq create one")["uuid"]
    assert (
        "not on elsewhere"
        in do(f"arq bind {arq} elsewhere {server} {unit['provider_uuid']}", expect=1).stderr
    )
    do(f"arq bind {arq} h {server} {unit['provider_uuid']}")
    host.confirm_devices()
    assert accelerator(f"arq show {arq}")["attach_handle_info"]["bus"] == "10"
    assert [each["state"] for each in accelerator("arq list")] == ["Bound"]
    assert accelerator(f"arq unbind {arq}")["state"] == "Unbound"
    do(f"arq delete {arq}"), do("device profile delete one")
    assert (admin.arqs(), admin.get("/accelerator/v2/device_profiles")) == ([], {"device_profiles": []})
