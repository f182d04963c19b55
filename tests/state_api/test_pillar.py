"""Each host gets its own pillar, and nothing that it says or asks gets it another's."""

import json

import pytest
import sqlalchemy as sa

from inspector.host import collector
from rackwright.simulator import hardware
from state_api.tables import state_files, state_pillars
from tests.harness.servers import sqlite_only
from tests.harness.site import write_files
from tests.harness.waiting import until

PILLAR = {
    "top.sls": "base:\n  '*': [common]\n  'role:db':\n    - match: grain\n    - db\n"
    "  'G@rackwright:zone:east': [east]\n  'G@rackwright:gpus:1': [gpu]\n",
    "common.sls": "name: {{ grains.id }}\nports: {80: http}\n",
    "db.sls": "db_password: only-for-db\n",
    "east.sls": "zone: {{ grains.rackwright.zone }}\n",
    "gpu.sls": "licence: only-for-gpus\n",
}


def pillar_of(admin, host, *words):
    job = admin.execute(host.name, "pillar.items", *words)
    host.post(f"/state/v1/agent/jobs/{job}/start", {})
    return host.pillar(job)


def failure_of(admin, host):
    """What the host is told, and what the admin is."""
    job = admin.execute(host.name, "pillar.items")
    host.begin()
    told = host.refusal(409, "POST", f"/state/v1/agent/jobs/{job}/pillar", {})
    host.put(f"/state/v1/agent/jobs/{job}/result", {"error": told, "retcode": 5})
    return told, admin.result(job, host.name)["error"]


def test_a_lie_after_joining_changes_no_pillar_until_it_is_approved(site, admin):
    site.write_pillar(PILLAR)
    db = admin.add_host("db", zone="east").report_grains(role="db")
    web = admin.add_host("web").report_grains(role="web")
    common = {"name": "web", "ports": {80: "http"}}
    assert pillar_of(admin, db) == common | {"name": "db", "db_password": "only-for-db", "zone": "east"}
    web.report_grains(role="db", id="db", rackwright={"zone": "east"})
    web.report_gpus(["2330"])
    assert pillar_of(admin, web) == common
    assert {"role", "rackwright:accelerators"} <= set(admin.standing("web")["unapproved"])

    seen = admin.pinned("web")["digest"]
    web.report_grains(role="db", slipped="in")
    assert "changed again" in admin.refusal(
        409, "POST", "/state/v1/hosts/web/grains/approval", {"digest": seen}
    )
    admin.approve("web")
    assert pillar_of(admin, web) == common | {"db_password": "only-for-db", "licence": "only-for-gpus"}
    with site.runtime.db.read() as conn:
        assert "only-for" not in str([conn.execute(sa.select(t)).all() for t in (state_pillars, state_files)])


@sqlite_only
def test_a_grain_cannot_add_lines_to_a_pillar_file(site, admin):
    site.write_pillar(PILLAR | {"common.sls": "site: {{ grains.get('site', 'none') }}\n"})
    host = admin.add_host("h").report_grains(site="x\ninclude: [db]")
    assert pillar_of(admin, host) == {"site": "none"}


@sqlite_only
def test_a_job_keeps_the_pillar_that_it_began_with(site, admin):
    site.write_pillar(PILLAR)
    host = admin.add_host("h")
    job = admin.execute("h", "pillar.items", "pillar={extra: 1}")
    site.write_pillar({"common.sls": "name: later"})
    host.begin()
    assert (host.pillar(job)["name"], pillar_of(admin, host)["name"]) == ("h", "later")


@sqlite_only
def test_rendering_is_bounded_and_kept_from_the_server(start_site, tmp_path, monkeypatch):
    monkeypatch.setenv("OS_DATABASE__CONNECTION_DEBUG", "0")
    site = start_site("[state]\npillar_timeout = 1\npillar_memory_mb = 400\n")
    admin, host = site.admin, site.admin.add_host("h")
    (tmp_path / "settings.py").write_text("a_secret")
    for text, why in {
        f"a: {{{{ salt['file.read']('{tmp_path}/settings.py') }}}}": "pillar_commands",
        f"a: {{{{ salt['cmd.run']('touch {tmp_path}/ran') }}}}": "pillar_commands",
        f"a: {{{{ salt['file.read']('{site.state_dir}/clouds.yaml') }}}}": "pillar_commands",
        f"#!py\nopen('{tmp_path}/ran', 'w')": "pillar_commands",
        "a: {{ ''.__class__.__mro__ }}": "unsafe",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}": "pillar_timeout",
        "{% set a = 'x'.ljust(10**9) %}": "memory",
        "a: [another-hosts-secret": "a.sls",
    }.items():
        site.write_pillar({"top.sls": "base: {'*': [a]}", "a.sls": text})
        told, shown = failure_of(admin, host)
        assert (why in shown, "does not render" in told, "a.sls" in told) == (True, True, False), shown
    assert not (tmp_path / "ran").exists()
    site.write_pillar({"a.sls": "a: {{ salt['cmd.run']('env') | json }}"})
    with site.options("state", pillar_commands=True):
        variables = pillar_of(admin, host)["a"]
    assert ("PATH=" in variables, "OS_DATABASE" in variables) == (True, False)


def test_a_credential_reaches_only_its_own_host_and_a_revoked_one_nothing(site, admin):
    site.write_states({"a.sls": "a: test.nop"})
    site.write_pillar(PILLAR)
    db, web = admin.add_host("db").report_grains(role="db"), admin.add_host("web", cpus=1).report_grains()
    server = admin.decided(admin.create_server(admin.flavor("two", vcpus=2)))
    theirs = admin.apply_states("db", sls=["a"])
    tree = db.begin()["tree_digest"]
    assert (db.pillar(theirs)["db_password"], server["OS-EXT-SRV-ATTR:host"]) == ("only-for-db", "db")

    assert (web.open_jobs(), web.desired()["workloads"]) == ([], [])
    bodies = {"start": {}, "pillar": {}, "mine": {"function": "f", "target": "*"}}
    for action, body in bodies.items():
        web.post(f"/state/v1/agent/jobs/{theirs}/{action}", body, expect=404)
    web.put(f"/state/v1/agent/jobs/{theirs}/result", {}, expect=404)
    jobs = f"/state/v1/jobs/{theirs}"
    for path in (
        jobs,
        f"{jobs}/hosts/db",
        "/state/v1/hosts/db/grains",
        f"/compute/v2.1/servers/{server['id']}",
    ):
        web.get(path, expect=403)

    manifest = web.get(f"/state/v1/agent/trees/{tree}")["environments"]
    assert {name: list(files) for name, files in manifest.items()} == {"base": ["a.sls"]}
    for wanted in ("../pillar/db.sls", "/etc/passwd", str(site.state_dir / "clouds.yaml")):
        web.post("/state/v1/agent/files", {"digests": [wanted]}, expect=400)
        web.get(f"/state/v1/agent/trees/{wanted.replace('/', '%2F')}", expect=404)

    admin.delete("/identity/hosts/db/credential")
    for prefix, service in (("/state", "state"), ("/compute", "compute"), ("/accelerator", "accelerator")):
        paths = site.anyone.get(f"{prefix}/openapi.json", headers={"X-Auth-Token": admin.token})["paths"]
        asked = [(method, path) for path in paths if "/agent/" in path for method in paths[path]]
        assert asked, service
        for method, path in asked:
            db.request(method.upper(), prefix + path.replace("{job_uuid}", theirs), {}, expect=401)
    db.get("/placement/agent/work?after=0&wait=0", expect=401)


@sqlite_only
def test_no_root_or_link_puts_the_pillar_or_the_state_folder_into_the_tree(site, admin, tmp_path):
    admin.add_host("h")
    write_files(tmp_path / "srv", {"top.sls": "", "pillar/db.sls": "secret"})

    def refusal(**options):
        (site.state_dir / "master").write_text(json.dumps(options))
        return admin.refusal(409, "POST", "/state/v1/jobs", {"target": "h"})

    nested = {
        "file_roots": {"base": [f"{tmp_path}/srv"]},
        "pillar_roots": {"base": [f"{tmp_path}/srv/pillar"]},
    }
    assert "is in the pillar, but every host can read" in refusal(**nested)
    assert "is in the state folder" in refusal(file_roots={"base": [str(tmp_path)]})
    write_files(
        tmp_path, {f"{name}/{file}": file for name in ("p", "s/copy") for file in ("top.sls", "db.sls")}
    )
    copied = {"file_roots": {"base": [f"{tmp_path}/s"]}, "pillar_roots": {"base": [f"{tmp_path}/p"]}}
    assert "copy/ in the environment base is a copy of the pillar" in refusal(**copied)
    site.write_states({"top.sls": ""})
    (site.state_dir / "states/link").symlink_to("../clouds.yaml")
    assert "is in the state folder" in refusal(fileserver_followsymlinks=True)


@pytest.mark.slow
@sqlite_only
def test_a_host_uses_its_pillar_without_showing_secrets_and_reads_no_path_outside_the_tree(site, admin):
    [machine] = site.start_machines("h")
    site.write_pillar({"top.sls": "base: {h: [db]}", "db.sls": "db_password: only-for-db\n"})
    target = machine.state_dir / "db.conf"
    target.write_text("old\n")
    managed = f"{target}:\n  file.managed:\n    - "
    site.write_states(
        {
            "a.sls": managed + "contents: x={{ pillar.db_password }}",
            "b.sls": managed + "source: salt://../../../../identity.json",
        }
    )
    outcomes = [admin.result(admin.apply_states(sls=[name]), "h") for name in "ab"]
    assert [each["status"] for each in outcomes] == ["succeeded", "failed"]
    assert (target.read_text(), "only-for-db" in json.dumps(outcomes)) == ("x=only-for-db\n", False)


@sqlite_only
def test_hardware_that_a_host_reports_cannot_add_lines_to_a_pillar_file(site, admin):
    site.write_pillar(PILLAR | {"common.sls": "model: {{ grains.rackwright.hardware.get('firmware') }}\n"})
    host = admin.add_host("h")
    report = collector.collect(hardware.write(site.folder / "m", hardware.CPU_SERVER, 1), "h")
    report["inventory"]["system_vendor"]["firmware"] = {"version": "x\ninclude: [db]"}
    host.put("/introspection/v1/agent/inventory", report)
    until(lambda: admin.node("h")["properties"])
    assert pillar_of(admin, host.report_grains()) == {"model": "None"}


@sqlite_only
def test_a_hosts_pillar_environment_is_pinned_with_its_grains(site, admin):
    roots = {"pillar_roots": {name: [name] for name in ("base", "dev")}}
    files = {f"{name}/top.sls": f"{name}: {{'*': [db]}}" for name in ("base", "dev")}
    write_files(
        site.state_dir,
        files | {"master": json.dumps(roots), "base/db.sls": "a: live", "dev/db.sls": "b: toy"},
    )
    host = admin.add_host("h").report_grains(pillarenv="dev").report_grains(pillarenv="base")
    assert (pillar_of(admin, host), pillar_of(admin, host, "pillarenv=base")) == ({"b": "toy"}, {"a": "live"})
