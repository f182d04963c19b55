"""Targets, the server's facts, static grains and the mine."""

import pytest

from tests.harness.api import H100
from tests.harness.servers import sqlite_only
from tests.harness.site import write_files


def test_each_kind_of_target_finds_its_hosts(site, admin):
    admin.add_host("gpu1", gpus=[H100] * 2, zone="east").report_grains(os="Debian", ipv4=["10.0.1.5"])
    admin.add_host("web1").report_grains(os="Ubuntu", ipv4=["10.0.2.5"], roles=["web", "cache"])
    admin.rack("r7", "web1")
    admin.decided(admin.create_server(admin.flavor("small"), availability_zone="east"))
    site.write_pillar({"top.sls": "base: {'web*': [web]}", "web.sls": "tier: front"})
    (site.state_dir / "master").write_text("nodegroups:\n  debian: G@os:Debian\n  listed: [web1]\n")
    for name, targets in {
        "gpu1": [
            ("g*", "glob"),
            ("gpu1", "list"),
            ("debian", "nodegroup"),
            ("10.0.1.0/24", "ipcidr"),
            ("rackwright:zone:east", "grain"),
            ("rackwright:gpus:2", "grain"),
            ("rackwright:workloads:1", "grain"),
            ("rackwright:accelerators:product_id:2330", "grain"),
            ("G@rackwright:traits:CUSTOM_NVIDIA_2330 and not web*", "compound"),
        ],
        "web1": [
            (r"w.b\d", "pcre"),
            ("roles:cache", "grain"),
            ("os:(Ubuntu|Rocky)", "grain_pcre"),
            ("tier:front", "pillar"),
            ("tier:fr.*", "pillar_pcre"),
            ("N@listed and I@tier:*", "compound"),
            ("rackwright:aggregates:r7", "grain"),
            ("rackwright:metadata:rack:r7", "grain"),
        ],
    }.items():
        assert {target: admin.matches(*target) for target in targets} == {
            target: [name] for target in targets
        }
    for (target, matcher), why in {
        ("zone:east", "grain"): "rackwright:zone:",
        ("gpu1,web1", "glob"): "Use -L",
        ("gpu1,wbe1", "list"): "Did you mean web1?",
        ("(", "pcre"): "target:",
        ("nope", "nodegroup"): "nope",
        ("a and", "compound"): "target:",
    }.items():
        assert why in admin.refusal(400, "POST", "/state/v1/matches", {"target": target, "matcher": matcher})


@sqlite_only
def test_a_host_cannot_claim_its_way_into_a_target_or_out_of_one_unnoticed(admin):
    admin.add_host("db").report_grains(role="db")
    admin.add_host("liar").report_grains(role="web").report_grains(role="db")
    admin.add_host("shy").report_grains(role="db").report_grains(role="none")
    matched = admin.post("/state/v1/matches", {"target": "role:db", "matcher": "grain"})
    assert (matched["hosts"], sorted(matched["skipped"])) == (["db"], ["liar", "shy"])
    assert admin.matches("G@role:db", unapproved=True) == ["db", "liar"]


@sqlite_only
def test_static_grains_and_inspected_hardware_are_pinned_on_joining(site, admin):
    write_files(
        site.folder / "rack/h/agent/salt", {"grains": "\ufeffrole: db\r\nrackwright: {zone: lie}\r\n"}
    )
    site.start_machines("h")
    assert admin.matches("G@role:db and G@rackwright:hardware:cpus:32 and G@rackwright:gpus:2") == ["h"]
    assert admin.standing("h")["unapproved"] == []
    grains = admin.result(admin.execute("h", "grains.items"), "h")["returned"]
    assert (grains["role"], grains["rackwright"]["zone"]) == ("db", "nova")
    assert admin.finished(admin.execute("h", "grains.setval", "role", "web")) == {"h": "succeeded"}
    assert admin.pinned("h")["changes"] == [{"grain": "role", "approved": "db", "current": "web"}]


@pytest.mark.slow
@sqlite_only
def test_templates_read_what_other_hosts_put_in_the_mine(site, admin):
    machines = site.start_machines("db", "web")
    mine = "sort_key: name\nmine_functions:\n  who: {mine_function: grains.get, key: id}\n"
    mine += "  other: {mine_function: grains.get, key: role}\n"
    site.write_pillar({"top.sls": "base: {'*': [mine]}", "mine.sls": mine})
    peers = machines[1].state_dir / "peers"
    names = "{{ salt['mine.get']('*', 'who').values() | join(',') }}"
    site.write_states({"a.sls": f"{peers}:\n  file.managed:\n    - contents: {names}"})
    assert admin.finished(admin.execute("db", "mine.update")) == {"db": "succeeded"}
    assert admin.finished(admin.apply_states("web", sls=["a"])) == {"web": "succeeded"}
    assert peers.read_text() == "db,web\n"
    assert "*" not in str(admin.result(admin.execute("db", "pillar.items"), "db")["returned"])


def test_a_mine_entry_can_be_kept_to_some_readers(admin):
    db, web, other = (admin.add_host(name).report_grains(role=name) for name in ("db", "web", "other"))
    other.report_grains(role="web")
    entry = {"value": "1", "allow_tgt": "role:web", "allow_tgt_type": "grain"}
    db.put("/state/v1/agent/mine", {"entries": {"key": entry}})
    job = admin.execute("*", "test.ping")
    path, query = f"/state/v1/agent/jobs/{job}/mine", {"function": "key", "target": "*"}
    assert [host.begin() and host.post(path, query)["values"] for host in (web, other)] == [{"db": "1"}, {}]
    assert "cannot use the pillar" in web.refusal(
        409, "POST", path, query | {"target": "a:b", "matcher": "pillar"}
    )
