"""The gate before scheduling, and drift."""

import pytest

from tests.harness.api import ScriptedHost
from tests.harness.servers import sqlite_only
from tests.harness.waiting import until


def test_a_gated_host_gets_work_only_while_its_last_highstate_has_succeeded(site, admin):
    site.write_states({"top.sls": ""})
    host = admin.add_host("h").report_grains()
    assert admin.hosts_for({"VCPU": 1}, dry_run=True) == ["h"]
    admin.rack("r", "h", require_highstate="true")
    first = host.run_job(False)
    assert (first["function"], admin.job(first["uuid"])["purpose"]) == ("state.apply", "newcomer")
    assert "require_highstate" in str(admin.schedule({"VCPU": 1}, expect=409))
    for terms, result, status in (
        ({"sls": ["a"]}, True, 409),
        ({"test": True}, True, 409),
        ({"arguments": ["saltenv=base"]}, True, 409),
        ({}, True, 200),
        ({"sls": ["a"]}, False, 200),
        ({}, False, 409),
    ):
        assert admin.apply_states(**terms) == host.run_job(result)["uuid"]
        admin.schedule({"VCPU": 1}, dry_run=True, expect=status)


@pytest.mark.slow
@sqlite_only
def test_a_host_that_joins_a_gated_aggregate_converges_before_a_waiting_request_gets_it(site, admin):
    site.write_states({"top.sls": "base: {'G@rackwright:aggregates:pool': [a]}", "a.sls": "a: test.nop"})
    admin.rack("pool", require_highstate="true")
    flavor = admin.flavor("gpu", {"resources:PGPU": "1"})
    server = admin.post(
        "/compute/v2.1/servers",
        {
            "server": {"name": "job", "flavorRef": flavor, "imageRef": "lease"},
            "os:scheduler_hints": {"wait": "10m"},
        },
    )["server"]["id"]
    site.start_machines("h", aggregates=["pool"])
    assert admin.built(server)["status"] == "ACTIVE"
    log = [event["action"] for event in admin.get("/identity/events")["events"][::-1]]
    assert [action for action in log if action in ("states", "spawning")] == ["states", "spawning"]


@pytest.mark.slow
def test_drift_is_reported_by_state_and_corrected_only_if_that_is_wanted(start_site):
    site = start_site("[state]\ndrift_interval = 1\n")
    admin, host = site.admin, site.admin.add_host("h")
    site.write_states({"top.sls": ""})
    admin.apply_states()
    host.run_job()
    assert [host.run_job(None)["words"] for _ in range(2)] == [["test=True"]] * 2
    standing = admin.standing("h")
    assert standing["drift"] == [{"id": "a", "function": "test.nop", "sls": "web", "fails": False}]
    assert (standing["converged"], admin.story("h").count("have drifted")) == (True, 1)
    terms = admin.job(standing["drift_job"])["rollout_to_apply"]
    assert (terms["canary"], terms["batch"], terms["max_failures"]) == (1, "10%", "0")
    until(host.open_jobs)
    site.conf.set_override("correct_drift", True, group="state")
    assert [host.run_job(result)["words"] for result in (None, True)] == [["test=True"], []]
    assert not admin.standing("h")["drift"]


@pytest.mark.slow
def test_a_correction_does_not_undo_a_newer_job(start_site):
    site = start_site("[state]\ndrift_interval = 1\ncorrect_drift = true\n")
    admin, hosts = site.admin, [site.admin.add_host(name) for name in "ab"]
    site.write_states({"top.sls": ""})
    with site.options("state", drift_interval=2):
        admin.apply_states()
        for result in (True, None):
            for host in hosts:
                host.run_job(result)
    correction = hosts[0].begin()["uuid"]
    admin.apply_states("b", sls=["newer"])
    hosts[0].run_job()
    assert admin.finished(correction) == {"a": "succeeded", "b": "skipped"}


def test_neither_a_late_result_nor_a_job_from_before_a_rejoin_decides_the_gate(site, admin):
    site.write_states({"top.sls": ""})
    host = admin.add_host("h")
    older, newer, unfinished = (admin.apply_states() for _ in range(3))
    for job in (older, newer, unfinished):
        host.post(f"/state/v1/agent/jobs/{job}/start", {})
    for job, report in ((newer, {"error": "broken"}), (older, {})):
        host.put(f"/state/v1/agent/jobs/{job}/result", report)
    assert not admin.standing("h")["converged"]
    host = ScriptedHost(site.url, "h", mac=host.mac)
    host.join(admin.join_token(rejoin="h"))
    assert (admin.statuses(unfinished), host.open_jobs()) == ({"h": "interrupted"}, [])
