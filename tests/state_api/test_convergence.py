"""The gate before scheduling, and drift."""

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
        ({}, True, 200),
        ({"sls": ["a"]}, False, 200),
        ({}, False, 409),
    ):
        assert admin.apply_states(**terms) == host.run_job(result)["uuid"]
        admin.schedule({"VCPU": 1}, dry_run=True, expect=status)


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
    until(host.open_jobs)
    site.conf.set_override("correct_drift", True, group="state")
    assert [host.run_job(result)["words"] for result in (None, True)] == [["test=True"], []]
    assert not admin.standing("h")["drift"]
