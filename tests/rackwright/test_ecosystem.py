"""Ansible's openstack.cloud modules, and openstacksdk."""

import json
import re
from pathlib import Path

import pytest

from tests.harness.commands import environment, peer, run
from tests.harness.deploying import SMALL, stock

pytestmark = pytest.mark.real
WITH_THE_SDK = """
import json, sys, openstack
cloud = openstack.connect()
node = cloud.baremetal.create_node(name="by-sdk", driver="redfish", driver_info=json.loads(sys.argv[1]))
for verb in ("manage", "inspect", "provide"):
    cloud.baremetal.set_node_provision_state(node, verb, wait=True)
cloud.baremetal.update_node(node, instance_info={"image_source": cloud.image.find_image("linux").id})
cloud.baremetal.validate_node(node)
cloud.baremetal.set_node_provision_state(node, "active", config_drive={"user_data": "hello"}, wait=True)
flavor = cloud.compute.create_flavor(name="small", vcpus=1, ram=512, disk=1)
lease = cloud.image.find_image("lease")
server = cloud.compute.create_server(name="job", flavor_id=flavor.id, image_id=lease.id, networks="none")
print(cloud.compute.wait_for_server(server, interval=0.2).compute_host)
print(*sorted({device.type for device in cloud.accelerator.devices()}))
print("h" in {provider.name for provider in cloud.placement.resource_providers()})
"""


@pytest.fixture
def database_url():
    return ""


@pytest.fixture
def signed_in(site, tmp_path):
    site.start_machines("h")
    clouds = {"OS_CLIENT_CONFIG_FILE": str(site.state_dir / "clouds.yaml"), "OS_CLOUD": "rackwright"}
    return environment(HOME=str(tmp_path), LC_ALL="C.UTF-8", **clouds)


def test_a_playbook_makes_nodes_aggregates_flavors_and_servers_once(site, admin, signed_in):
    bmc = site.rack.add("by-ansible", SMALL).driver_info

    def changes(*more):
        given = {"bmc": bmc, "ansible_python_interpreter": str(peer("python", "ansible"))}
        playbook = peer("ansible-playbook", "ansible"), Path(__file__).with_name("ecosystem.yaml"), *more
        done = run(
            [*playbook, "-i", "localhost,", "-c", "local", "-e", json.dumps(given)], env=signed_in, input=""
        )
        return int(re.search(r"changed=(\d+)", done.stdout)[1])

    assert (changes(), changes()) == (3, 0)
    assert (admin.host("h")["availability_zone"], admin.free("h", "PGPU")) == ("east", 1)
    assert list(admin.ports_of(admin.node("by-ansible"))) == ["52:54:00:aa:00:01"]
    assert changes("--tags", "remove") == 4
    assert [node["name"] for node in admin.get("/baremetal/v1/nodes")["nodes"]] == ["h"]


def test_the_sdk_deploys_a_node_and_starts_a_server(site, admin, signed_in):
    stock(admin)
    machine = site.rack.add("by-sdk", SMALL)
    done = run([peer("python"), "-c", WITH_THE_SDK, json.dumps(machine.driver_info)], env=signed_in)
    assert done.stdout.splitlines() == ["h", "GPU NIC", "True"]
    assert machine.disk.config_drive["user_data"] == b"hello"
