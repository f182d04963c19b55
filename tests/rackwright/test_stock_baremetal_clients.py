"""openstack baremetal, baremetal introspection and image, as they come from PyPI."""

import json
import shlex
from contextlib import closing

import pytest

from tests.harness.commands import openstack
from tests.harness.reports import mac, report
from tests.harness.site import Site

pytestmark = pytest.mark.real


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path, "")) as made:
        yield made


@pytest.fixture
def show(site):
    return lambda line: openstack(site.state_dir, *shlex.split(line))


@pytest.fixture
def do(site):
    return lambda line, **more: openstack(site.state_dir, *shlex.split(line), as_json=False, **more)


def test_baremetal(site, show, do):
    chassis = show("baremetal chassis create --description r1")["uuid"]
    node = show(
        "baremetal node create --name n --driver fake-hardware --resource-class gpu --chassis-uuid "
        f"{chassis} --shard s"
    )
    group = show(f"baremetal port group create --node {node['uuid']} --name bond0 --mode 802.3ad")["uuid"]
    link = "--local-link-connection switch_id=02:00:00:00:00:01 --local-link-connection port_id=1"
    port = show(f"baremetal port create {mac(1)} --node {node['uuid']} --port-group {group} {link}")["uuid"]
    do(f"baremetal port set {port} --pxe-disabled --extra a=b")
    assert [each["pxe_enabled"] for each in show("baremetal port list --long --node n")] == [False]
    do("baremetal node add trait n CUSTOM_A")
    do("baremetal node set n --property cpus=4 --description mine")
    do("baremetal node maintenance set n --reason fan")
    assert [
        each["maintenance_reason"] for each in show("baremetal node list --long --maintenance --unassociated")
    ] == ["fan"]
    do("baremetal node maintenance unset n")
    do("baremetal node power on n")
    do("baremetal node boot device set n disk --persistent")
    assert show("baremetal node boot device show n") == {"boot_device": "disk", "persistent": True}
    assert {each["Interface"]: each["Result"] for each in show("baremetal node validate n")}["power"] is True
    for verb in ("manage", "inspect", "provide"):
        do(f"baremetal node {verb} n --wait 30")
    assert (
        show("baremetal allocation create --resource-class gpu --trait CUSTOM_A --wait 30")["node_uuid"]
        == node["uuid"]
    )
    for verb, state in (("deploy", "active"), ("undeploy", "available")):
        do(f"baremetal node {verb} n --wait 30")
        assert show("baremetal node show n")["provision_state"] == state
    entry = show("baremetal node history list n --long")[0]
    assert "Enrolled" in show(f"baremetal node history get n {entry['uuid']}")["event"]
    assert show("baremetal shard list") == [{"name": "s", "count": 1}]
    assert [each["alive"] for each in show("baremetal conductor list")] == [True]
    assert len(show("baremetal driver list --long")) == 4
    assert "ipmi_address" in str(show("baremetal driver property list ipmi"))


def test_introspection_and_rules(site, show, do, tmp_path):
    rule = {
        "description": "old",
        "actions": [{"action": "set-attribute", "path": "/extra/old", "value": "{data[cpus]}"}],
    }
    (tmp_path / "rules.json").write_text(json.dumps([rule]))
    [made] = show(f"baremetal introspection rule import {tmp_path}/rules.json")
    assert show(f"baremetal introspection rule show {made['UUID']}")["actions"] == rule["actions"]
    actions = json.dumps([{"op": "set-attribute", "args": ["/extra/new", 1]}])
    show(f"baremetal inspection rule create --description new --actions '{actions}'")
    assert (
        len(show("baremetal inspection rule list --long"))
        == len(show("baremetal introspection rule list"))
        == 1
    )

    site.admin.enrol("n", extra={"serial_number": "SN-1"})
    do("baremetal introspection start n")
    site.admin.node_in("n", "inspect wait")
    do("baremetal introspection abort n")
    assert "Canceled by operator" in show("baremetal introspection status n")["error"]
    do("baremetal introspection start n")
    site.admin.node_in("n", "inspect wait")
    assert site.call_back(report(1))["extra"] == {"serial_number": "SN-1", "old": "64", "new": 1}
    do("baremetal introspection reprocess n")
    site.admin.inspected("n")
    assert [each["Error"] for each in show("baremetal introspection list")] == [None]
    assert json.loads(do("baremetal introspection data save n").stdout)["local_gb"] == 479
    assert json.loads(do("baremetal introspection data save --unprocessed n").stdout) == report(1)
    assert json.loads(do("baremetal node inventory save n").stdout)["inventory"] == report(1)["inventory"]
    assert [each["Switch Port ID"] for each in show("baremetal introspection interface list n")] == [
        "swp1/0",
        "swp1/1",
    ]
    assert show("baremetal introspection interface show n eth0")["switch_port_vlan_ids"] == [100]
    do("baremetal introspection rule purge")
    assert show("baremetal introspection rule list") == []


def test_images(show, do, tmp_path):
    (tmp_path / "in").write_bytes(b"kernel" * 100_000)
    do(f"image create --disk-format aki --container-format aki --file {tmp_path}/in --property a=b k")
    do("image set k --public --property c=d")
    assert [(each["Name"], each["Size"]) for each in show("image list --long")] == [
        ("k", 600_000),
        ("lease", 0),
    ]
    assert show("image show k")["properties"]["c"] == "d"
    do(f"image save k --file {tmp_path}/out")
    assert (tmp_path / "out").read_bytes() == (tmp_path / "in").read_bytes()
    do("image delete k")
    assert len(show("image list")) == 1
