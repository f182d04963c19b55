"""From an available or unknown machine to a host: the command, the token, and the rule."""

import json
import re

import pytest

from inventory_api.tables import nodes
from tests.harness.api import ScriptedHost
from tests.harness.commands import command
from tests.harness.deploying import SMALL, ask, available, deploy, joined, order, progress, serving, stock
from tests.harness.waiting import until

TREE = {"top.sls": "base: {'*': [a]}", "a.sls": "a: test.succeed_without_changes"}


@pytest.fixture
def site(start_site):
    site = start_site("[processing]\nnode_not_found_hook = enroll\n[discovery]\nbmc_networks = 127.0.0.1\n")
    stock(site.admin)
    return site


def token_of(machine):
    return re.search(r"RACKWRIGHT_JOIN_TOKEN=(\S+)", machine.disk.config_drive["vendor_data.json"].decode())[
        1
    ]


@pytest.mark.slow
def test_the_command_takes_machines_to_converged_hosts_and_rebuilds_one(site, admin, tmp_path):
    where = "--state-dir", site.state_dir

    def run(*words, **more):
        return command("node", "deploy", *words, "--image", "linux", *where, **more)

    machines = [available(admin, site.rack, name) for name in ("gpu-1", "gpu-2")]
    admin.enrol("gpu-3")
    assert "Nothing was deployed. gpu-3: Node gpu-3 is in state 'enroll'" in run("gpu-*", expect=1)
    assert "Did you mean gpu-" in run("gpu1", expect=1)
    assert machines[0].bmc.commands == []

    with serving(tmp_path, {}) as web:
        assert "answers 404" in command("node", "deploy", "gpu-1", "--image", f"{web}/a", *where, expect=1)
    (tmp_path / "data").write_text("#cloud-config\npackages: [vim\n")
    assert "data:3: expected" in run("gpu-1", "--user-data", tmp_path / "data", expect=1)
    (tmp_path / "data").write_text("#cloud-config\nbootcmd: [echo \x1b]\n")
    assert "data:2: YAML does not allow the character U+001B" in run(
        "gpu-1", "--user-data", tmp_path / "data", expect=1
    )
    assert json.loads(run("gpu-1", "--dry-run", "--json"))[0]["phase"] == "could be deployed"

    site.write_states(TREE)
    admin.aggregate("pool")
    (tmp_path / "data").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "key").write_text("# mine\nssh-ed25519 AAAAC3 me\n")
    files = "--user-data", tmp_path / "data", "--ssh-key", tmp_path / "key"
    said = run("gpu-[12]", "--join", "--converge", "--enable", "--aggregate", "pool", *files)
    assert said.endswith("gpu-2: joined as gpu-2 and converged")
    drive, host = machines[0].disk.config_drive, admin.host("gpu-1")
    assert drive["user_data"] == b"#!/bin/sh\ntrue\n"
    assert json.loads(drive["meta_data.json"])["public_keys"] == {"0": "ssh-ed25519 AAAAC3 me"}
    assert (host["enabled"], admin.node("gpu-1")["instance_uuid"]) == (True, host["uuid"])

    until(lambda: admin.free("gpu-1", "VCPU") and admin.free("gpu-2", "VCPU"))
    [held] = admin.schedule({"VCPU": 1})["placements"]
    name = held["host"]
    assert "holds servers or claims" in run(name, "--rebuild", "--force", expect=1)
    admin.delete(f"/placement/allocations/{held['consumer_uuid']}")
    assert "is the live host" in run(name, "--rebuild", expect=1)
    before = admin.host(name)["uuid"]
    site.write_states({"a.sls": "a: test.fail_without_changes"})
    assert "its first highstate did not succeed" in run(name, "--rebuild", "--force", *files[2:], expect=1)
    assert all("user_data" in machine.disk.config_drive for machine in machines)
    assert (admin.host(name)["uuid"], admin.host(name)["enabled"]) == (before, False)
    site.write_states(TREE)
    admin.finished(admin.apply_states(name))
    assert joined(admin, name)["enabled"]

    assert "rackwright host retire" in ask(admin, name, "deleted", 400)
    admin.delete(f"/identity/hosts/{name}")
    admin.provision(name, "deleted", "available")
    assert next(each for each in machines if each.name == name).disk.history[-1] == "erase_devices_metadata"


def test_a_deploys_token_serves_once_and_only_its_machine(site, admin):
    machine = available(admin, site.rack, "a")
    machine.bmc.on_other_boot = lambda cd: None
    deploy(admin, "a", join={})
    first = token_of(machine)
    admin.provision("a", "rebuild", "active")
    own = ScriptedHost(site.url, "a", mac=machine.bmc.macs[0], serial=machine.bmc.serial)
    assert "not known here" in str(own.join(first, expect=401))
    assert "not this one" in str(ScriptedHost(site.url, "b").join(token_of(machine), expect=409))
    own.join(token_of(machine))
    assert (joined(admin, "a")["enabled"], progress(admin, "a")["host"]) == (False, "a")
    again = ScriptedHost(site.url, "a", mac=machine.bmc.macs[0])
    assert "as many hosts as it allows" in str(again.join(token_of(machine), expect=401))
    assert "rwj_" not in admin.story("a") + str(admin.node("a"))

    available(admin, site.rack, "c")
    admin.add_host("taken")
    admin.patch("/baremetal/v1/nodes/taken", [{"op": "add", "path": "/name", "value": "elsewhere"}])
    admin.patch("/baremetal/v1/nodes/c", [{"op": "add", "path": "/name", "value": "taken"}])
    assert "already a host named taken" in order(admin, "taken", 409, join={})


@pytest.mark.slow
def test_a_system_that_never_joins_is_reported(site, admin):
    machine = available(admin, site.rack, "a")
    machine.bmc.on_other_boot = lambda cd: None
    with site.options("deploy", join_timeout=1):
        said = command(
            "node", "deploy", "a", "--image", "linux", "--join", "--state-dir", site.state_dir, expect=1
        )
    assert "a: Its system did not join within 1 s" in said
    ScriptedHost(site.url, "a", mac=machine.bmc.macs[0]).join(token_of(machine), expect=401)


@pytest.mark.slow
def test_a_site_with_no_states_says_so_to_whoever_follows(site, admin):
    available(admin, site.rack, "a")
    order(admin, "a", join={"converge": True})
    assert "first highstate cannot start" in command(
        "node", "follow", "a", "--state-dir", site.state_dir, expect=1
    )


def rule_for(machine, **terms):
    fields = {"name": machine.name, "driver": "redfish", "driver_info": machine.driver_info}
    return {
        "conditions": [
            {"op": "eq", "args": ["{inventory[system_vendor][serial_number]}", machine.bmc.serial]}
        ],
        "actions": [
            *({"op": "set-attribute", "args": [f"/{key}", value]} for key, value in fields.items()),
            {"op": "deploy", "args": {"image": "linux", **terms}},
        ],
    }


def plug_in(admin, machine):
    machine.bmc.boot_override = "Pxe"
    machine.bmc.reset("On")
    until(lambda: admin.request("GET", f"/baremetal/v1/nodes/{machine.name}", expect="any").ok)


@pytest.mark.slow
def test_a_rule_takes_listed_machines_all_the_way_and_no_other(site, admin):
    site.write_states(TREE)
    by_serial, by_mac, stranger, unlucky = (site.rack.add(name, SMALL) for name in "abcd")
    allow = [by_serial.bmc.serial.lower(), by_mac.bmc.macs[1].upper().replace(":", "-"), unlucky.bmc.serial]
    rules = [rule_for(each, allow=allow, enable=True) for each in (by_serial, by_mac, stranger)]
    with site.rules(*rules, rule_for(unlucky, allow=allow, image="gone")):
        for machine in site.rack.machines:
            plug_in(admin, machine)
        for name in "ab":
            assert (joined(admin, name)["enabled"], admin.standing(name)["converged"]) == (True, True)
        assert "no rule's allow lists it" in admin.story("c")
        assert (
            "was not started. instance_info.image_source: there is no image gone"
            in admin.node("d")["last_error"]
        )

        admin.upload("gone", b"QFI\xfb" + bytes(600))
        admin.provision("d", "manage", "manageable")
        admin.provision("d", "inspect", "manageable")
    assert [machine.disk.history for machine in site.rack.machines] == [["write"], ["write"], [], []]


def test_a_machine_cannot_put_itself_on_a_rules_list(admin):
    for arguments, reason in (
        ({"image": "linux"}, "allow"),
        ({"image": "linux", "allow": []}, "allow"),
        ({"image": "linux", "allow": ["{inventory[system_vendor][serial_number]}"]}, "is not a MAC"),
        ({"image": "linux", "allow": ["To Be Filled By O.E.M."]}, "is not a MAC"),
    ):
        rule = {"actions": [{"op": "deploy", "args": arguments}]}
        assert reason in admin.refusal(400, "POST", "/baremetal/v1/inspection_rules", rule)


def test_a_rules_config_drive_and_signed_url_are_not_shown(admin):
    image, drive = "https://s3/a?signature=hush", {"user_data": "hush"}
    for route, action in (
        ("/baremetal/v1/inspection_rules", {"op": "deploy", "args": [image, ["SN1"], "0" * 64, None, drive]}),
        ("/v1/rules", {"action": "deploy", "image": image, "allow": ["SN1"], "configdrive": drive}),
        ("/v1/rules", {"action": "set-attribute", "path": "/instance_info/configdrive", "value": "SN1 hush"}),
    ):
        shown = str(admin.get(f"{route}/{admin.post(route, {'actions': [action]})['uuid']}"))
        assert ("hush" in shown, "******" in shown) == (False, True)


def test_secrets_that_were_stored_in_clear_are_encrypted_at_the_next_start(site, admin):
    admin.enrol("old")
    with site.runtime.db.write() as conn:
        conn.execute(nodes.update().values(instance_info={"configdrive": "hush", "image_source": "linux"}))
    site.stop()
    site.start()

    def stored():
        with site.runtime.db.read() as conn:
            return conn.execute(nodes.select()).one()

    node = until(lambda: (found := stored()).sealed_instance_info and found)
    assert node.instance_info == {"configdrive": "******", "image_source": "linux"}
    assert site.runtime.vault.open(node.sealed_instance_info["configdrive"]) == '"hush"'
