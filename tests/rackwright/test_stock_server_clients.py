"""Every openstack command about servers, on hosts that obey without a hypervisor."""

import functools
import shlex
import threading

import pytest

from tests.compute_api.clouds import CONFIG, HOST, Cloud
from tests.compute_api.test_guests import KEY
from tests.harness import commands
from tests.harness.waiting import until

pytestmark = pytest.mark.real


@pytest.fixture
def database_url():
    return ""


@pytest.fixture
def cloud(start_site):
    made, stop = Cloud(start_site(CONFIG)), threading.Event()
    for name in "abc":
        made.add(name, gpus=1)

    def work():
        while not stop.wait(0.3):
            made.work()

    (worker := threading.Thread(target=work)).start()
    yield made
    stop.set(), worker.join()
    assert made.audit()["problems"] == []


@pytest.fixture
def openstack(cloud):
    return lambda line, **more: commands.openstack(cloud.site.state_dir, *shlex.split(line), **more)


def test_creating_listing_and_changing_servers(cloud, openstack, tmp_path):
    do = functools.partial(openstack, as_json=False)
    (tmp_path / "disk").write_text("a raw disk"), (tmp_path / "key.pub").write_text(KEY)
    image = openstack(f"image create --disk-format raw --file {tmp_path}/disk linux")["id"]
    openstack("flavor create --vcpus 2 --ram 512 --disk 1 --property resources:PGPU=1 gpu")
    do("flavor set --description 'one GPU' --property trait:CUSTOM_NVIDIA_2330=required gpu")
    assert openstack(f"keypair create --public-key {tmp_path}/key.pub mine")["type"] == "ssh"
    assert [each["Name"] for each in openstack("keypair list")] == ["mine"]
    group = openstack("server group create --policy anti-affinity --rule max_server_per_host=1 apart")["id"]
    options = (
        f"--key-name mine --user-data {tmp_path}/disk --hint group={group} --property a=b --min 2 --max 4"
    )
    first = openstack(
        f"server create --wait --image linux --flavor gpu --availability-zone nova {options} web"
    )
    assert (first["name"], first["status"], first["key_name"], first["properties"]) == (
        "web-1",
        "ACTIVE",
        "mine",
        {"a": "b"},
    )
    listed = openstack(f"server list --long --all-projects --flavor gpu --image {image} --status ACTIVE")
    assert (sorted(each["Host"] for each in listed), {each["Image Name"] for each in listed}) == (
        ["a", "b", "c"],
        {"linux"},
    )
    assert all(each["Networks"]["default"][0].startswith("10.0.8.") for each in listed)
    assert len(openstack("server group show apart")["members"]) == 3
    assert (
        "Ruled out: 3 "
        in do("server create --wait --image linux --flavor gpu late", expect=1).stderr
        + openstack("server show late")["fault"]["message"]
    )
    do("server set --name renamed --property c=d web-1"), do("server unset --property a renamed")
    assert openstack("server show renamed")["properties"] == {"c": "d"}
    do("server stop renamed")
    until(lambda: cloud.admin.server(first["id"])["status"] == "SHUTOFF")
    do("server start renamed")
    until(lambda: cloud.admin.server(first["id"])["status"] == "ACTIVE")
    do("server reboot --hard --wait renamed")
    assert do("console log show --lines 1 renamed").stdout == "two\n"
    events = openstack("server event list renamed")
    assert [each["Action"] for each in events] == ["reboot", "start", "stop", "create"]
    assert (
        openstack(f"server event show renamed {events[0]['Request ID']}")["events"][0]["result"] == "Success"
    )
    do("quota set --cores 40 admin")
    assert {each["Resource"]: each["In Use"] for each in openstack("quota show --compute --usage")}[
        "cores"
    ] == 6
    assert {each["Name"]: each["Value"] for each in openstack("limits show --absolute")}[
        "max_total_cores"
    ] == 40
    (
        do("server delete --wait renamed web-2 web-3 late"),
        do("server group delete apart"),
        do("keypair delete mine"),
    )
    assert (openstack("server list"), openstack("server group list")) == ([], [])


def test_moving_a_server(cloud, openstack):
    def settled():
        server = until(lambda: not (found := cloud.admin.server(uuid))["OS-EXT-STS:task_state"] and found)
        return server["status"], server[HOST], server["flavor"]["original_name"]

    do = functools.partial(openstack, as_json=False)
    cloud.admin.flavor("small"), cloud.admin.flavor("large", vcpus=4)
    uuid = openstack(f"server create --wait --image {cloud.image} --flavor small --host a web")["id"]
    for line, outcome in [
        ("resize --wait --flavor large web", ("VERIFY_RESIZE", "a", "large")),
        ("resize revert web", ("ACTIVE", "a", "small")),
        ("migrate --wait --host b web", ("VERIFY_RESIZE", "b", "small")),
        ("resize confirm web", ("ACTIVE", "b", "small")),
        ("migrate --live-migration --wait --host c web", ("ACTIVE", "c", "small")),
    ]:
        do(f"server {line}")
        assert settled() == outcome
    cloud.hosts["c"].lose_power()
    do("compute service set --down c nova-compute"), do("server evacuate --host a web")
    assert settled() == ("ACTIVE", "a", "small")
    assert [
        (each["Type"], each["Status"], each["Dest Compute"])
        for each in openstack("server migration list --server web")
    ] == [
        ("evacuation", "done", "a"),
        ("live-migration", "completed", "c"),
        ("migration", "confirmed", "b"),
        ("resize", "reverted", "a"),
    ]
    assert [each["Name"] for each in openstack("server list --host a --all-projects")] == ["web"]
