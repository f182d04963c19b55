"""Batches, zones, canaries, drains and reboots."""

import pytest

from state_api import results
from tests.harness.servers import sqlite_only
from tests.harness.waiting import until


@pytest.fixture
def fleet(site, admin):
    site.write_states({"top.sls": ""})
    return lambda *names, **more: {name: admin.add_host(name, **more) for name in names}


def turn_of(admin, job, *names):
    until(
        lambda: [name for name, status in admin.statuses(job).items() if status == "pending"] == list(names)
    )


@pytest.mark.slow
@sqlite_only
def test_a_broken_state_stops_at_the_canary_and_a_retry_finishes_the_rollout(site, admin):
    machines = site.start_machines("a", "b", "c")
    touch = "{{ grains.agent_state_dir }}/touched:\n  file.managed:\n    - contents: x\n"
    site.write_states({"top.sls": "base: {'*': [a]}", "a.sls": touch + "broken: test.fail_without_changes"})
    job = admin.apply_states(rollout={"canary": 1, "max_failures": "100%"})
    assert admin.finished(job) == {"a": "failed", "b": "skipped", "c": "skipped"}
    assert admin.job(job)["stopped"] == "Stopped at the canary, which failed on a."
    assert [(machine.state_dir / "touched").exists() for machine in machines] == [True, False, False]
    site.write_states({"a.sls": touch})
    assert set(admin.finished(admin.post(f"/state/v1/jobs/{job}/retry", {})["uuid"]).values()) == {
        "succeeded"
    }


def test_batches_slide_survive_a_restart_and_stop_past_the_budget(site, admin, fleet):
    hosts = fleet(*"abcde")
    job = admin.apply_states(rollout={"batch": "40%", "max_failures": 1})
    turn_of(admin, job, "a", "b")
    hosts["a"].run_job(False)
    site.stop()
    site.start()
    turn_of(admin, job, "b", "c")
    hosts["b"].begin()
    hosts["c"].run_job(False)
    until(lambda: admin.job(job)["stopped"])
    hosts["b"].run_job()
    assert list(admin.finished(job).values()) == ["failed", "succeeded", "failed", "skipped", "skipped"]


def test_one_zone_ends_before_the_next_begins(admin, fleet):
    hosts = fleet("a", "c", zone="west") | fleet("b", "d", zone="east")
    job = admin.apply_states(rollout={"by_zone": True})
    for running, ending in (("bd", "b"), ("d", "d"), ("ac", "a")):
        turn_of(admin, job, *running)
        hosts[ending].run_job()


@pytest.mark.slow
@sqlite_only
def test_a_host_that_is_down_is_passed_over_and_expires(admin, fleet):
    hosts = fleet("a", "b")
    [service] = admin.get("/compute/v2.1/os-services", params={"host": "a"})["services"]
    admin.put(f"/compute/v2.1/os-services/{service['id']}", {"forced_down": True})
    job = admin.apply_states(rollout={"canary": 1}, expires_in=2)
    hosts["b"].run_job()
    assert admin.finished(job) == {"a": "expired", "b": "succeeded"}


def test_a_drain_waits_for_a_lease_and_only_what_it_disabled_is_enabled_again(admin, fleet):
    hosts = fleet("a")
    server = admin.decided(admin.create_server(admin.flavor("small")))["id"]
    hosts["a"].confirm()
    hosts |= fleet("b", "c")
    admin.patch("/placement/hosts/b", {"enabled": False, "disabled_reason": "fan"})
    job = admin.apply_states(rollout={"drain": True})
    assert "waiting for its lease to end" in until(lambda: admin.job(job)["hosts"][0]["note"])
    assert (admin.host("a")["enabled"], hosts["a"].open_jobs()) == (False, [])
    admin.delete(f"/compute/v2.1/servers/{server}")
    until(lambda: hosts["a"].confirm() or admin.is_gone(server))
    for name, result in (("a", True), ("b", True), ("c", False)):
        hosts[name].run_job(result)
    admin.finished(job)
    reasons = [admin.host(name)["disabled_reason"] for name in "abc"]
    assert reasons == [None, "fan", f"State job {job} ended here as failed."]
    admin.post(f"/state/v1/jobs/{job}/retry", {})
    hosts["c"].run_job()
    assert admin.host("c")["enabled"]


def test_a_host_that_is_not_empty_in_time_is_left_as_it_was(admin, fleet):
    host = fleet("a")["a"]
    admin.schedule({"VCPU": 1})
    result = admin.result(admin.apply_states(rollout={"drain": True, "drain_deadline": 1}), "a")
    assert (result["status"], admin.host("a")["enabled"], host.open_jobs()) == ("failed", True, [])
    assert "not empty in time" in result["error"]


@pytest.mark.slow
def test_a_reboot_converges_again_and_a_missing_gpu_keeps_the_host_disabled(start_site):
    site = start_site("[state]\ngpu_timeout = 0\n")
    admin, (a, b, _) = site.admin, site.start_machines("a", "b", "c")
    b.while_off = (b.sysfs / "bus/pci/devices/0000:12:00.0").unlink
    note = "cat ../proc/sys/kernel/random/boot_id >> boots"
    sls = f"a:\n  cmd.run:\n    - name: {note}\n    - cwd: {{{{ grains.agent_state_dir }}}}"
    site.write_states({"top.sls": "base: {'*': [a]}", "a.sls": sls})
    job = admin.apply_states(rollout={"reboot": True})
    assert admin.finished(job) == {"a": "succeeded", "b": "failed", "c": "skipped"}
    boots = (a.state_dir / "boots").read_text().split()
    assert (len(boots), len(set(boots))) == (2, 2)
    assert "0000:12:00.0" in admin.result(job, "b")["error"]
    assert admin.finished(admin.execute("b", "test.ping", rollout={"drain": True})) == {"b": "succeeded"}
    assert [admin.host(name)["enabled"] for name in "abc"] == [True, False, True]


@sqlite_only
def test_a_host_that_does_not_come_back_fails_the_rollout(start_site):
    site = start_site("[state]\nreboot_timeout = 1\n")
    host = site.admin.add_host("a")
    job = site.admin.execute("a", "test.ping", rollout={"reboot": True})
    host.run_job(returned=True)
    assert (host.begin()["step"], site.admin.statuses(job)) == (1, {"a": "rebooting"})
    assert "new boot id" in site.admin.result(job, "a")["error"]
    assert not site.admin.host("a")["enabled"]


@sqlite_only
def test_terms_that_make_no_sense_are_refused(admin, fleet):
    fleet("a")
    for terms, why in (
        ({"rollout": {"batch": 0}}, "such as 10%"),
        ({"rollout": {"max_failures": "101%"}}, "such as 10%"),
        ({"rollout": {"reboot": True}, "test": True}, "a test changes nothing"),
        ({"rollout": {"drain_deadline": 5}}, "does nothing without"),
        ({"function": "cmd.run", "test": True}, "would ignore"),
    ):
        assert why in admin.refusal(400, "POST", "/state/v1/jobs", {"target": "a", **terms})


def test_a_host_that_is_still_draining_when_the_rollout_stops_is_given_back(admin, fleet):
    fleet("busy")
    admin.schedule({"VCPU": 1})
    other = fleet("other")["other"]
    job = admin.apply_states(rollout={"reboot": True, "batch": 2})
    other.run_job(False)
    assert (admin.finished(job), admin.host("busy")["enabled"]) == (
        {"busy": "skipped", "other": "failed"},
        True,
    )


def test_a_host_that_is_enabled_meanwhile_is_not_rebooted(admin, fleet):
    host = fleet("a")["a"]
    job = admin.apply_states(rollout={"reboot": True})
    host.run_job()
    admin.patch("/placement/hosts/a", {"enabled": True})
    host.post(f"/state/v1/agent/jobs/{job}/start", {"step": 1}, expect=409)
    assert "not rebooted" in admin.result(job, "a")["error"]


def test_a_late_success_or_a_cancellation_gives_a_drained_host_back(admin, fleet, monkeypatch):
    monkeypatch.setattr(results, "_TIME_TO_REPORT", -1)
    host = fleet("a")["a"]
    job = admin.apply_states(rollout={"drain": True}, timeout=1)
    host.begin()
    assert (admin.finished(job), admin.host("a")["enabled"]) == ({"a": "lost"}, False)
    host.put(f"/state/v1/agent/jobs/{job}/result", {})
    assert admin.host("a")["enabled"]
    turn_of(admin, job := admin.apply_states(rollout={"drain": True}), "a")
    assert admin.post(f"/state/v1/jobs/{job}/cancel")["counts"] == {"cancelled": 1}
    assert admin.host("a")["enabled"]
