"""State jobs, with the real agent and the real engine."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from rackwright import clouds, state_runs
from rackwright.client import Client
from rackwright.simulator import hardware
from state_api import trees
from tests.harness.waiting import until

TREE = {
    "top.sls": "base:\n  'web*':\n    - web\n",
    "web/init.sls": """
{% set home = grains['agent_state_dir'] %}
reload:
  cmd.wait:
    - name: echo reloaded >> {{ home }}/reloads
    - watch:
      - file: config
prepare:
  cmd.run:
    - name: mkdir {{ home }}/etc
    - creates: {{ home }}/etc
config:
  file.managed:
    - name: {{ home }}/etc/web.conf
    - source: salt://web/web.conf
    - template: jinja
    - require:
      - cmd: prepare
""",
    "web/web.conf": "server_name {{ grains['id'] }};\n",
}


def start(site, name, number=1):
    machine = site.rack.add(name, hardware.L4_SERVER)
    machine.start_agent(site.admin.join_token())
    until(lambda: len(site.admin.get("/placement/hosts")["hosts"]) == number)
    return machine


def command(text):
    return f"a:\n  cmd.run:\n    - name: {json.dumps(text)}\n"


def changed(result):
    assert result["status"] == "succeeded", result
    return [
        state["__id__"]
        for state in sorted(result["states"].values(), key=lambda s: s["__run_num__"])
        if state["changes"]
    ]


def test_a_tree_converges_and_the_second_run_changes_nothing(site, admin):
    machines = [start(site, "web1"), start(site, "web2", 2)]
    site.write_states(TREE)
    for expected in (["prepare", "config", "reload"], []):
        job = admin.apply_states()
        assert [changed(admin.result(job, machine.name)) for machine in machines] == [expected] * 2
    assert (machines[1].state_dir / "etc/web.conf").read_text() == "server_name web2;\n"
    site.write_states({"web/web.conf": "new\n"})
    for terms, reloads in (({"test": True}, 1), ({}, 2)):
        assert changed(admin.result(admin.apply_states("web1", **terms), "web1")) == ["config", "reload"]
        assert [len((each.state_dir / "reloads").read_text().split()) for each in machines] == [reloads, 1]


def test_a_host_that_was_away_applies_the_tree_as_it_was_when_the_job_began(site, admin):
    machine = start(site, "web1")
    machine.stop_agent()
    site.write_states(TREE)
    job = admin.apply_states()
    site.write_states({"web/web.conf": "later\n"})
    machine.start_agent()
    assert changed(admin.result(job, "web1"))
    assert (machine.state_dir / "etc/web.conf").read_text() == "server_name web1;\n"


def test_errors_timeouts_and_odd_output_come_back_as_results(site, admin):
    start(site, "h")
    site.write_states(
        {
            "typo.sls": "a:\n  cmd.run:\n    - unles: x\n",
            "odd.sls": command(r"printf 'a\0b\377'; exit 3"),
            "slow.sls": command("sleep 600"),
        }
    )
    assert "typo.sls:3" in admin.result(admin.apply_states(sls=["typo"]), "h")["error"]
    result = admin.result(admin.apply_states(sls=["odd"]), "h")
    assert (result["status"], [state["changes"]["retcode"] for state in result["states"].values()]) == (
        "failed",
        [3],
    )
    site.conf.set_override("job_timeout", 1, group="state")
    assert "stopped after [state] job_timeout" in admin.result(admin.apply_states(sls=["slow"]), "h")["error"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_command_is_not_run_again_after_its_agent_ended_in_the_middle(site, admin, spawn, tmp_path, ending):
    runs, release = tmp_path / "runs", tmp_path / "release"
    linger = f"for i in $(seq 600); do [ -e {release} ] || sleep 0.1; done"
    site.write_states({"a.sls": command(f"echo $$ >> {runs}; {linger}"), "b.sls": "b: test.nop\n"})
    machine = [
        "--state-dir",
        tmp_path / "agent",
        "--sysfs-root",
        hardware.write(tmp_path / "m", hardware.L4_SERVER, 1),
    ]
    agent = spawn("agent", "--join", admin.join_token(), "--url", site.url, "--name", "h", *machine)
    agent.says("This is the host")
    job = admin.apply_states(sls=["a"])
    shell = until(lambda: runs.exists() and runs.read_text())
    getattr(agent, ending)()
    until(lambda: not Path(f"/proc/{shell.strip()}").exists(), limit=30)  # The command ends with its agent.
    release.touch()
    spawn("agent", *machine)
    assert admin.result(job, "h")["status"] == "interrupted"
    assert admin.result(admin.apply_states(sls=["b"]), "h")["status"] == "succeeded"
    assert runs.read_text() == shell


def test_a_result_outlasts_an_outage_of_the_server_and_a_restart_of_the_agent(site, admin, tmp_path):
    machine, runs, release = start(site, "h"), tmp_path / "runs", tmp_path / "release"
    site.write_states(
        {"a.sls": command(f"echo run >> {runs}; for i in $(seq 600); do [ -e {release} ] || sleep 0.1; done")}
    )
    job = admin.apply_states(sls=["a"])
    until(runs.exists)
    site.stop()
    release.touch()
    until(lambda: "retcode" in (machine.state_dir / "states/journal" / job).read_text())
    machine.stop_agent()
    site.start()
    machine.start_agent()
    assert (admin.result(job, "h")["status"], runs.read_text()) == ("succeeded", "run\n")


def test_a_job_expires_for_a_host_that_never_comes_and_is_no_other_hosts_business(start_site):
    site = start_site("[state]\njob_expiry = 1\n")
    admin = site.admin
    host, other = admin.add_host("h"), admin.add_host("other")
    site.write_states(TREE)
    job = admin.apply_states("h")
    assert other.get("/state/v1/agent/jobs") == {"jobs": []}
    other.put(f"/state/v1/agent/jobs/{job}/result", {}, expect=404)
    assert admin.result(job, "h")["status"] == "expired"
    assert "too late" in host.refusal(409, "POST", f"/state/v1/agent/jobs/{job}/start")


def test_a_job_that_cannot_start_says_why(site, admin, tmp_path, monkeypatch):
    def refusal(status, target="*"):
        return admin.refusal(status, "POST", "/state/v1/jobs", {"target": target})

    admin.add_host("web1")
    assert "[state] file_roots" in refusal(409)
    site.write_states(TREE)
    assert "matches none of the 1 hosts. Did you mean web1?" in refusal(400, "wbe1")
    (link := site.state_dir / "states/secrets").symlink_to(site.state_dir / "clouds.yaml")
    assert "links outside the tree" in refusal(409)
    link.unlink()
    monkeypatch.setattr(trees, "MAX_FILE_BYTES", 100)
    assert "web/init.sls is over the tree's limit" in refusal(409)


def test_the_first_root_wins_and_repository_files_and_link_loops_are_left_out(tmp_path):
    for name in ("a/x.sls", "b/x.sls", "b/y.sls", "b/.git/config"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a/loop").symlink_to(".")
    tree = trees.read([tmp_path / "a", tmp_path / "b"])
    assert {path: tree.contents[digest] for path, digest in tree.manifest["base"].items()} == {
        "x.sls": b"a/x.sls",
        "y.sls": b"b/y.sls",
    }


def test_a_glob_skips_hosts_that_are_not_enabled_but_their_name_reaches_them(site, admin):
    admin.add_host("old")
    new = admin.add_host("new", enable=False)
    site.write_states(TREE)
    job = admin.post("/state/v1/jobs", {"target": "*"})
    assert ([host["name"] for host in job["hosts"]], job["skipped"]) == (["old"], ["new"])
    named = admin.apply_states("new")
    assert [job["uuid"] for job in new.get("/state/v1/agent/jobs")["jobs"]] == [named]


def test_following_a_job_outlasts_a_restart_of_the_server(site, admin):
    host, client = admin.add_host("h"), Client(clouds.find(None, site.state_dir))
    site.write_states(TREE)
    job = client.call("state", "POST", "/v1/jobs", {"target": "h"})
    site.stop()
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(list, state_runs.follow(client, job, 60))
        assert not wait([following], timeout=0.3).done
        site.start()
        host.put(f"/state/v1/agent/jobs/{job['uuid']}/result", {})
        assert [result["status"] for result in following.result()] == ["succeeded"]
