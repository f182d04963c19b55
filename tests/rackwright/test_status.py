"""What the dashboard and 'rackwright status' are given, and who may fetch the dashboard how."""

import json
import time
import uuid
from types import SimpleNamespace

from rackwright.portal import overviews
from scheduler import hosts
from state_api import standing
from tests.harness.api import H100, L4, gpu_report
from tests.harness.commands import command

PAGE = {"Accept": "text/html,application/xhtml+xml"}


def test_only_what_could_be_placed_counts_as_free_and_troubles_are_named(site, admin):
    where = "--state-dir", site.state_dir
    assert "no machines yet" in command("status", "--check", *where)
    admin.add_host("busy", gpus=[H100, H100], zone="east")
    admin.add_host("off", gpus=[L4], zone="east", enable=False)
    broken = admin.add_host("broken", gpus=[L4, L4])
    admin.rack("r1", "busy")
    admin.schedule({"PGPU": 2, "VCPU": 4}, host="busy")
    broken.report_gpus([L4, None])
    admin.enrol("bare", extra={"rack": 7})

    machines = admin.get("/identity/machines")["machines"]
    assert [(each["name"], each["condition"], each["rack"]) for each in machines] == [
        ("bare", "spare", "7"),
        ("broken", "trouble", None),
        ("busy", "full", "r1"),
        ("off", "off duty", None),
    ]
    assert [admin.get(f"/identity/machines/{each['uuid']}")["machine"] for each in machines] == machines
    assert admin.get(f"/identity/machines/{admin.host('busy')['uuid']}")["machine"] == machines[2]
    status = json.loads(command("status", "--json", *where))
    east = next(zone for zone in status["zones"] if zone["name"] == "east")
    assert (east["hosts"], east["resources"]["VCPU"]) == (2, {"total": 32, "free": 12})
    assert [(each["trait"][-4:], each["total"], each["free"], each["held"]) for each in status["gpus"]] == [
        ("2330", 2, 0, 2),
        ("27B8", 1, 0, 0),
        ("27B8", 2, 1, 0),
    ]
    assert "broken device missing 1 GPU missing." in command("status", "--check", *where, expect=1)


def test_shares_held_back_hosts_and_tests_that_did_not_run(site, admin):
    admin.add_host("sliced").report(gpu_report(0, H100, unit={"resource_class": "CUSTOM_MIG"}))
    admin.add_host("gated", gpus=[H100])
    admin.rack("strict", "gated", require_highstate="true")
    with site.runtime.db.write() as conn:
        standing.note_test(conn, hosts.get(conn, "sliced"), str(uuid.uuid4()), {}, "It does not render.")

    status = admin.get("/identity/status")["status"]
    pools = [(each["resource_class"], each["total"], each["free"]) for each in status["gpus"]]
    assert pools == [("CUSTOM_MIG", 1, 1), ("PGPU", 1, 0)]
    assert [(each["machine"], each["kind"]) for each in status["attention"]] == [("sliced", "drift unknown")]
    gated = admin.get("/identity/machines/gated")["machine"]
    assert (gated["condition"], gated["note"]) == ("off duty", "It gets work once a highstate has succeeded.")


def test_a_host_in_maintenance_is_not_called_off_duty_while_it_takes_work(admin):
    admin.add_host("h", gpus=[L4])
    admin.put("/baremetal/v1/nodes/h/maintenance", {"reason": "A fan"})
    shown = admin.get("/identity/machines/h")["machine"]
    assert (shown["condition"], shown["gpus"][0]["free"]) == ("ready", 1)
    assert shown["note"] == "In maintenance: A fan. It takes work until its host is disabled."
    admin.patch("/placement/hosts/h", {"enabled": False})
    assert admin.get("/identity/machines/h")["machine"]["condition"] == "off duty"


def test_a_large_site_shares_a_reading_and_a_small_one_is_always_fresh(site, admin, monkeypatch):
    def names():
        return [each["name"] for each in admin.get("/identity/machines")["machines"]]

    admin.enrol("a")
    assert names() == ["a"]
    monkeypatch.setattr(overviews, "MACHINES_A_SECOND", 0.001)
    admin.enrol("b")
    assert names() == ["a", "b"]
    admin.enrol("c")
    assert (names(), admin.get("/identity/status")["status"]["machines"]) == (["a", "b"], {"spare": 2})
    assert admin.get("/identity/machines/c")["machine"]["name"] == "c"
    monkeypatch.setattr(overviews, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 2000))
    assert names() == ["a", "b", "c"]


def test_a_browser_gets_the_dashboard_and_a_client_the_versions(shared_site):
    anyone = shared_site.anyone
    for root in ("/", "/identity/"):
        page = anyone.request("GET", root, headers=PAGE)
        assert "/identity/dashboard/main.js" in page.text
        assert page.headers["Content-Security-Policy"].endswith("connect-src 'self'")
        assert anyone.get(root)["versions"]
    assert "export function h(" in anyone.request("GET", "/identity/dashboard/parts.js").text
    for name in ("index.html", "..%2Fconfig.py", "pages"):
        anyone.get(f"/identity/dashboard/{name}", expect=404)


def test_only_the_portals_own_page_may_call_across_ports(shared_site):
    def allowed(origin):
        reply = shared_site.anyone.request(
            "OPTIONS", "/placement/hosts", headers={"Origin": origin}, expect="any"
        )
        return reply.headers.get("Access-Control-Allow-Origin")

    assert allowed("https://127.0.0.1:5000") == "https://127.0.0.1:5000"
    assert [
        allowed(origin) for origin in ("https://elsewhere.example:5000", "http://127.0.0.1:1", "null")
    ] == [None] * 3
