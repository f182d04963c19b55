"""State jobs, with the real agent and the real engine."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from uuid import uuid4

import pytest
import sqlalchemy as sa

from rackwright import clouds
from rackwright.client import Client
from rackwright.procedures import state_runs
from rackwright.simulator import hardware
from rackwright_common.db import clock
from rackwright_common.reconciler import tasks
from state_api import pruning, results
from state_api.sources import reading
from state_api.tables import state_files, state_jobs, state_pillars, state_trees
from tests.harness.api import ScriptedHost
from tests.harness.servers import sqlite_only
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
    machines = site.start_machines("web1", "web2")
    site.write_states(TREE)
    for expected in (["prepare", "config", "reload"], []):
        job = admin.apply_states()
        assert [changed(admin.result(job, machine.name)) for machine in machines] == [expected] * 2
    assert (machines[1].state_dir / "etc/web.conf").read_text() == "server_name web2;\n"
    site.write_states({"web/web.conf": "new\n"})
    for terms, reloads in (({"test": True}, 1), ({}, 2)):
        assert changed(admin.result(admin.apply_states("web1", **terms), "web1")) == ["config", "reload"]
        assert [len((each.state_dir / "reloads").read_text().split()) for each in machines] == [reloads, 1]


@sqlite_only
def test_a_host_that_was_away_applies_the_tree_as_it_was_when_the_job_began(site, admin):
    [machine] = site.start_machines("web1")
    machine.stop_agent()
    site.write_states(TREE)
    job = admin.apply_states()
    site.write_states({"web/web.conf": "later\n"})
    machine.start_agent()
    assert changed(admin.result(job, "web1"))
    assert (machine.state_dir / "etc/web.conf").read_text() == "server_name web1;\n"


@sqlite_only
def test_errors_timeouts_and_odd_output_come_back_as_results(site, admin):
    site.start_machines("h")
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
    assert "stopped after 1 s" in admin.result(admin.apply_states(sls=["slow"], timeout=1), "h")["error"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.slow
@sqlite_only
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


@sqlite_only
def test_a_result_outlasts_an_outage_of_the_server_and_a_restart_of_the_agent(site, admin, tmp_path):
    [machine], runs, release = site.start_machines("h"), tmp_path / "runs", tmp_path / "release"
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
    assert "too late" in host.refusal(409, "POST", f"/state/v1/agent/jobs/{job}/start", {})


@sqlite_only
def test_a_job_that_cannot_start_says_why(site, admin, tmp_path, monkeypatch):
    def refusal(status, target="*"):
        return admin.refusal(status, "POST", "/state/v1/jobs", {"target": target})

    admin.add_host("web1")
    assert "file_roots in [state]" in refusal(409)
    site.write_states(TREE)
    assert "matches none of the 1 hosts. Did you mean web1?" in refusal(400, "wbe1")
    (link := site.state_dir / "states/secrets").symlink_to(site.state_dir / "clouds.yaml")
    assert "links outside the tree" in refusal(409)
    link.unlink()
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 100)
    assert "web/init.sls is over the tree's limit" in refusal(409)


@sqlite_only
def test_a_glob_skips_hosts_that_are_not_enabled_but_their_name_reaches_them(site, admin):
    admin.add_host("old")
    new = admin.add_host("new", enable=False)
    site.write_states(TREE)
    job = admin.post("/state/v1/jobs", {"target": "*"})
    assert ([host["name"] for host in job["hosts"]], job["skipped"]) == (
        ["old"],
        {"new": "it has never been enabled"},
    )
    named = admin.apply_states("new")
    assert [job["uuid"] for job in new.get("/state/v1/agent/jobs")["jobs"]] == [named]


@sqlite_only
def test_following_a_job_outlasts_a_restart_of_the_server(site, admin):
    host, client = admin.add_host("h"), Client(clouds.find(None, site.state_dir))
    site.write_states(TREE)
    job = client.call("state", "POST", "/v1/jobs", {"target": "h"})
    site.stop()
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(list, state_runs.progress(client, job, 60))
        assert not wait([following], timeout=0.3).done
        site.start()
        host.put(f"/state/v1/agent/jobs/{job['uuid']}/result", {})
        assert following.result()[-1]["counts"] == {"succeeded": 1}


@sqlite_only
def test_functions_take_salts_arguments_and_equal_results_fold(site, admin):
    site.start_machines("a", "b")

    def call(*words):
        job = admin.execute("*", *words)
        one, other = (admin.result(job, name) for name in "ab")
        return one["status"], one["returned"], one["fold"] == other["fold"]

    assert call("cmd.run", "echo $X", "env={X: hi}") == ("succeeded", "hi", True)
    assert call("grains.get", "id") == ("succeeded", "a", False)
    assert call("cmd.run", "echo no; exit 3") == ("failed", "no", True)
    assert "Did you mean 'test.ping'?" in admin.result(admin.execute("a", "test.pnig"), "a")["error"]


def test_a_command_is_for_admins_and_is_logged_without_its_secrets_or_output(site, admin):
    host, reader = admin.add_host("h"), site.add_user("reader", "reader", None)
    job = admin.execute("h", "cmd.run", "backup", "env={URL: 'db://u:hunter2@h'}", "stdin=hunter2!")
    assert "hunter2" in host.run_job(returned="the-output")["words"][1]
    assert [event["actor"] for event in admin.events(job)] == ["admin"]
    assert "cmd.run backup" in admin.story(job)
    assert "cmd.run backup" in admin.story("h")
    visible = json.dumps([reader.get("/identity/events"), reader.job(job), reader.get("/state/v1/jobs")])
    assert ("hunter2" in visible, "the-output" in visible) == (False, False)
    reader.get(f"/state/v1/jobs/{job}/hosts/h", expect=403)
    reader.post("/state/v1/jobs", {"target": "h", "function": "test.ping"}, expect=403)


def test_a_repeated_request_and_a_repeated_result_change_nothing(admin):
    host, uuid = admin.add_host("h"), str(uuid4())
    assert [admin.execute("h", "test.ping", uuid=uuid) for _ in range(2)] == [uuid] * 2
    host.run_job(returned=True)
    host.put(f"/state/v1/agent/jobs/{uuid}/result", {"error": "late"})
    assert (host.open_jobs(), admin.finished(uuid[:8])) == ([], {"h": "succeeded"})


def test_a_ping_overtakes_a_running_command_which_cancelling_stops(site, admin, tmp_path):
    site.start_machines("busy")
    away = admin.add_host("away")
    job = admin.execute("*", "cmd.run", f"echo so far; sleep 0.2; echo $$ > {tmp_path}/pid; sleep 600")
    shell = until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip())
    assert admin.result(admin.execute("busy", "test.ping"), "busy")["returned"] is True
    admin.post(f"/state/v1/jobs/{job}/cancel")
    assert admin.finished(job) == {"away": "cancelled", "busy": "cancelled"}
    assert admin.result(job, "busy")["note"] == "Its output so far:\nso far"
    assert (Path(f"/proc/{shell}").exists(), away.open_jobs()) == (False, [])


def test_a_retry_goes_to_the_hosts_that_did_not_succeed(site, admin):
    good, bad, gone = map(admin.add_host, ("good", "bad", "gone"))
    site.write_states(TREE)
    job = admin.apply_states(sls=["web"], test=True)
    good.run_job()
    assert "Wait for the others" in admin.refusal(409, "POST", f"/state/v1/jobs/{job}/retry", {})
    bad.run_job(False)
    gone.run_job(False)
    admin.delete("/identity/hosts/gone/credential")
    again = admin.post(f"/state/v1/jobs/{job}/retry", {})
    assert (admin.statuses(again["uuid"]), bad.begin()["words"]) == ({"bad": "pending"}, ["web", "test=True"])


def test_a_host_that_began_and_fell_silent_is_lost_until_its_result_comes(admin, monkeypatch):
    monkeypatch.setattr(results, "_TIME_TO_REPORT", -1)
    host = admin.add_host("h")
    job = admin.execute("h", "test.ping", timeout=1)
    host.begin()
    assert admin.finished(job) == {"h": "lost"}
    host.put(f"/state/v1/agent/jobs/{job}/result", {"returned": True})
    assert admin.statuses(job) == {"h": "succeeded"}


def test_old_jobs_are_pruned_with_the_files_that_only_they_needed(site, admin):
    host, uuids = admin.add_host("h"), []
    for text in ("old", "unfinished", "new"):
        site.write_states({"a.sls": text, "shared.sls": "shared"})
        site.write_pillar({"top.sls": text})
        uuids.append(admin.apply_states())
        if text == "old":
            host.run_job()
    with site.runtime.db.write() as conn:
        long_ago = clock.after(conn, -31 * 86400)
        conn.execute(state_jobs.update().where(state_jobs.c.uuid != uuids[2]).values(created_at=long_ago))
        for table in (state_trees, state_pillars):
            conn.execute(table.update().values(used_at=long_ago))
        tasks.wake(conn, pruning.RECONCILER.kind)

    def stored(column):
        with site.runtime.db.read() as conn:
            return set(conn.scalars(sa.select(column)))

    until(lambda: stored(state_files.c.content) == {b"shared", b"unfinished", b"new"})
    assert (stored(state_jobs.c.uuid), len(stored(state_pillars.c.digest))) == (set(uuids[1:]), 2)


@pytest.mark.slow
@sqlite_only
def test_an_agent_says_so_if_it_never_began_a_job_that_the_server_has_given_up(site, admin, monkeypatch):
    monkeypatch.setattr(results, "_TIME_TO_REPORT", -1)
    [machine], host = site.start_machines("h"), ScriptedHost(site.url, "h")
    machine.stop_agent()
    host.token = json.loads((machine.state_dir / "identity.json").read_text())["credential"]
    job = admin.execute("h", "test.ping", timeout=1)
    (machine.state_dir / "states/journal" / host.begin()["uuid"]).write_text("null")
    assert admin.finished(job) == {"h": "lost"}
    machine.start_agent()
    until(lambda: admin.statuses(job) == {"h": "interrupted"})
    assert "Nothing was run" in admin.result(job, "h")["error"]


@sqlite_only
def test_waiting_ends_for_a_host_that_never_begins_a_function(site, admin, monkeypatch):
    monkeypatch.setattr(state_runs, "_SILENCE", 0.1)
    admin.add_host("h")
    client = Client(clouds.find(None, site.state_dir))
    *_, last = state_runs.progress(
        client, state_runs.start(client, "/v1/jobs", {"target": "h", "function": "test.ping"})
    )
    assert [(host["name"], host["status"]) for host in last["hosts"]] == [("h", "pending")]
