"""Each page and each action, in a browser."""

import re
from contextlib import ExitStack, closing

import pytest

from rackwright import assembly
from rackwright.simulator import hardware
from rackwright_common import SERVICE_NAMES
from tests.harness.commands import free_port
from tests.harness.deploying import change
from tests.harness.keystone import Keystone
from tests.harness.site import Site, load_config
from tests.harness.waiting import until

pytestmark = pytest.mark.real
MARKUP = "<img src=x onerror=alert(1)>"


def test_signing_in_and_out(visit, demo):
    visitor = visit(demo.url).sign_in("ops", "wrong")
    visitor.sees("password", within="[role=alert]")
    visitor.look("sign-in")
    visitor.sign_in("ops").sees("Needs attention")
    token = visitor.page.evaluate("() => JSON.parse(sessionStorage.getItem('rackwright.session')).token")
    assert visitor.page.context.cookies() == []
    visitor.press("Sign out")
    visitor.sees("Password")
    demo.anyone.get("/identity/status", headers={"X-Auth-Token": token}, expect=401)


def test_the_overview_and_the_map_lead_to_a_machine_in_trouble(ops, demo):
    ops.sees("NVIDIA H100 80GB HBM3", "of 20")
    broken = demo.rack.add("new-1", hardware.CPU_SERVER)
    demo.admin.enrol("new-1", broken.driver_info | {"redfish_password": "wrong"}, extra={"rack": MARKUP})
    demo.admin.provision("new-1", "manage", "enroll")
    ops.page.reload()
    ops.sees("new-1", "refused redfish_username")
    ops.look("overview")
    ops.press("Light or dark")
    ops.look("overview-dark")
    assert ops.page.evaluate("() => getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
    ops.press("Light or dark")

    ops.follow("Machines")
    ops.sees("Zone east", "rack-west", "Not hosts", MARKUP)
    ops.look("machines")
    ops.page.get_by_role("searchbox").fill("h100")
    ops.sees("2 machines")
    ops.page.get_by_role("searchbox").fill("")
    ops.page.get_by_role("searchbox").blur()
    ops.page.keyboard.press("/")
    ops.page.keyboard.type("TROUBLE new")
    ops.sees("1 machine")
    ops.page.keyboard.press("Tab")
    ops.page.keyboard.press("Enter")
    ops.sees("new-1", within="h1")
    ops.sees("Verify its BMC, and then inspect it")
    assert ops.page.locator("img").count() == 0
    ops.page.go_back()
    assert ops.page.get_by_role("searchbox").input_value() == "TROUBLE new"


def test_a_bare_machine_is_verified_inspected_and_powered(ops, demo):
    machine = demo.rack.add("new-2", hardware.L4_SERVER)
    demo.admin.enrol("new-2", machine.driver_info)
    ops.open("machines/new-2")
    ops.press("Verify its BMC")
    ops.press("Inspect", confirm=True)
    ops.sees("2 x L4", "NUMA node 1", "manageable, power off")
    (machine.sysfs / "block/nvme0n1/size").write_text(str(2**30))
    ops.press("Inspect", confirm=True)
    ops.sees(re.compile(r"Before\s+After"), "manageable, power off")
    ops.press("Power on")
    ops.sees("manageable, power on")
    ops.press("Power off")
    ops.page.keyboard.press("Escape")
    ops.press("Reboot", confirm=True)
    until(lambda: machine.bmc.commands[-3:] == ["On", "ForceOff", "On"])
    demo.admin.node_in("new-2", "manageable")
    ops.press("Power off", confirm=True)
    ops.sees("manageable, power off")
    ops.press("Make available", confirm=True)
    ops.sees("available, power off")
    ops.look("machine-bare")
    change(demo.admin, "new-2", maintenance=True, maintenance_reason=MARKUP)
    ops.press("Make manageable")
    ops.sees("manageable, power off", f"In maintenance: {MARKUP}")


def test_a_host_shows_who_holds_its_devices_and_is_drained(ops, demo):
    ops.open("machines/gpu-east-01")
    ops.sees("Root complex 0000:10", "0000:12:00.0", "train-east", "free", within=".tree")
    ops.sees("SIM00001", "Its system joined")
    ops.look("machine")
    ops.press("Power off")
    ops.sees("gpu-east-01 takes or holds work. Drain it first.", within="[role=alert]")
    ops.press("Inspect")
    ops.sees("A report from the running machine was requested")
    ops.press("Drain", confirm=True)
    ops.sees("train-east:", within=".notice")
    ops.press("Enable")
    ops.sees("its drain has ended")

    ops.open("machines/gpu-east-02")
    ops.press("Drain", confirm=True)
    ops.sees("gpu-east-02 is empty.", "Disabled: for a drain")
    ops.sees("out of use", within=".tree")
    [bmc] = [each.bmc for each in demo.rack.machines if each.name == "gpu-east-02"]
    ops.press("Reboot", confirm=True)
    until(lambda: bmc.commands[-2:] == ["ForceOff", "On"])
    ops.press("Enable")
    until(lambda: demo.admin.host("gpu-east-02")["enabled"])
    ops.open("machines/no%2Fsuch")
    ops.sees("no/such", within="[role=alert]")


def test_servers_the_queue_and_what_would_fit(ops, demo):
    demo.admin.flavor("eight", {"resources:PGPU": "8"})
    body = {
        "server": {"name": MARKUP, "flavorRef": "eight", "imageRef": "lease"},
        "os:scheduler_hints": {"wait": "1h"},
    }
    waiting = demo.admin.post("/compute/v2.1/servers", body)["server"]["id"]
    ops.follow("Servers")
    ops.sees("1 × eight", "without 8 free PGPU", MARKUP, "train-west")  # noqa: RUF001
    ops.look("servers")
    ops.page.get_by_role("searchbox").fill("absent")
    ops.page.keyboard.press("Enter")
    ops.sees("No server has that in its name")
    ops.page.go_back()
    ops.follow("train-east")
    ops.sees("1 of 6 hosts fits", "0000:12:00.0")
    ops.look("server")

    ops.follow("Would it fit?")
    ops.press("Check")
    ops.sees("kept for 1 waiting request")
    demo.admin.delete(f"/compute/v2.1/servers/{waiting}")
    ops.press("Check")
    ops.sees("Yes. It fits")
    ops.page.get_by_label("Copies").fill("50")
    ops.press("Check")
    ops.sees(re.compile(r"No. There is room for \d+ of the 50 copies"))
    ops.page.get_by_label("Copies").fill("1")
    ops.page.get_by_label("GPUs", exact=True).fill("8")
    ops.page.get_by_label("Zone").select_option("east")
    ops.page.get_by_label("GPU model").select_option(label="NVIDIA H100 80GB HBM3")
    ops.press("Check")
    ops.sees("No. It does not fit.", "The nearest is")
    ops.sees("3 outside zone east", "the most on one is", "NVIDIA H100", within=".funnel")
    ops.look("fit")


def test_drift_is_found_shown_and_corrected(ops, demo):
    motd = demo.rack.machines[0].state_dir / "etc/motd"
    motd.write_text(f"{MARKUP}\n")
    ops.follow("State jobs")
    ops.page.get_by_label("Hosts").fill("nobody")
    ops.press("Test")
    ops.sees("nobody", within="[role=alert]")
    ops.page.get_by_label("Hosts").fill("gpu-*")
    ops.press("Test")
    ops.sees("It has ended", "would change", f"-{MARKUP}", "on 3 hosts")
    ops.look("job")
    ops.follow("Drift")
    ops.sees("Drifted: 1 host", "motd (file.managed)")
    ops.look("drift")
    terms = {"rollout": {"canary": 1, "batch": 2}, "timeout": 7200}
    ops.open(f"jobs/{demo.admin.post('/state/v1/jobs', {'target': 'gpu-*', 'test': True} | terms)['uuid']}")
    ops.press("Apply", confirm=True)
    until(lambda: "managed by Rackwright" in motd.read_text())
    ops.sees(re.compile(r"^state.apply$"), within="h1")
    applied = demo.admin.get(f"/state/v1/jobs/{ops.page.url.rpartition('/')[2]}")
    assert (applied["rollout"]["canary"], applied["rollout"]["batch"], applied["timeout"]) == (1, "2", 7200)

    ops.open(f"jobs/{demo.admin.execute('cpu-east-03', 'cmd.run', 'sleep 600')}")
    ops.sees("1 running")
    ops.press("Cancel", confirm=True)
    ops.sees("It has ended")
    ops.press("Retry", confirm=True)
    ops.press("Cancel", confirm=True)
    ops.sees("It has ended")
    ops.follow("State jobs")
    ops.sees("state.apply (test)", "cmd.run")
    ops.look("jobs")
    ops.follow("Events")
    ops.page.get_by_role("searchbox").fill("train-east")
    ops.page.keyboard.press("Enter")
    ops.sees("1 of 6 hosts fits")
    ops.look("events")


def test_policy_holds_and_a_lost_token_leads_to_the_sign_in(visit, demo):
    demo.add_user("guest", "member", "lab")
    visitor = visit(demo.url).sign_in("guest")
    visitor.follow("your servers")
    visitor.sees("There are none")
    visitor.open("machines")
    visitor.sees("Your role does not show this", "identity:fleet:read", within="[role=alert]")
    visitor.page.evaluate(
        """() => sessionStorage.setItem('rackwright.session', '{"token": "x", "user": "x"}')"""
    )
    visitor.follow("Servers")
    visitor.sees("Password")


def test_the_map_takes_ten_thousand_machines(ops, demo):
    [model, *_] = demo.admin.get("/identity/machines")["machines"]
    machines = [
        model | {"name": f"n{n}", "rack": f"r{n // 40}", "zone": f"z{n // 2500}", "condition": condition}
        for n in range(10_000)
        for condition in ["trouble" if n % 500 == 7 else "full" if n % 3 else "ready"]
    ]
    ops.page.route("**/identity/machines", lambda route: route.fulfill(json={"machines": machines}))
    ops.follow("Machines")
    ops.sees("20 trouble", within=".legend")
    assert ops.page.locator("a.cell").count() == 10_000
    ops.look("machines-many")
    ops.page.get_by_role("searchbox").fill("r249")
    ops.sees("40 machines")


def test_an_empty_site_of_separate_services_says_what_to_do(visit, tmp_path):
    with closing(Site(tmp_path, "")) as site:
        site.add_user("ops", "admin", "admin")
    places = {name: f"127.0.0.1:{free_port()}" for name in SERVICE_NAMES}
    config = "[endpoints]\n" + "".join(f"{name} = http://{place}\n" for name, place in places.items())
    with ExitStack() as stack:
        for name in ("portal", "scheduler", "state", "compute"):
            stack.enter_context(assembly.running(load_config(tmp_path, "", config), places[name], name))
        visitor = visit(f"http://{places['portal']}").sign_in("ops")
        visitor.sees("rackwright host token")
        visitor.look("empty")
        for page, advice in (
            ("servers", "openstack server create"),
            ("jobs", "None has run"),
            ("drift", "No host has"),
        ):
            visitor.open(page)
            visitor.sees(advice)
        visitor.open("fit")
        visitor.press("Check")
        visitor.sees("No. It does not fit.")
        visitor.open("servers")
        visitor.sees("Nothing waits")
    visitor.sees("This is no longer up to date. Cannot reach", "Nothing waits")


def test_signing_in_at_keystone(visit, spawn, tmp_path):
    place = f"127.0.0.1:{free_port()}"
    keystone = Keystone(spawn, tmp_path / "keystone", f"[cors]\nallowed_origin = http://{place}\n")
    keystone.add_user("ada", "member", "lab", "archive")
    keystone.add_user("auditor", "reader")
    keystone.add_user("grace", "admin", "ops", domain=keystone.add_domain("staff"))
    with assembly.running(load_config(tmp_path, "", keystone.config), place):
        visitor = visit(f"http://{place}").sign_in("ada", "pw")
        visitor.sees("Name one of your projects: archive, lab.", within="[role=alert]")
        visitor.look("sign-in-keystone")
        visitor.page.get_by_label("Project").fill("lab")
        visitor.sign_in("ada", "pw").sees("ada in lab", "Your role does not show the whole site")
        visitor.press("Sign out")
        visitor.sign_in("auditor", "pw").sees("auditor", "There are no machines yet")
        visitor.press("Sign out")
        visitor.page.get_by_label("Domain").fill("staff")
        visitor.sign_in("grace", "pw").sees("grace in ops", "There are no machines yet")

        stranger = visit(f"http://{place}".replace("127.0.0.1", "localhost")).sign_in("ada", "pw")
        stranger.sees("allowed_origin must name http://localhost:", within="[role=alert]")
        assert "CORS" in stranger.errors.pop()


def test_a_redraw_keeps_the_focus_and_odd_reports_are_drawn(ops, demo):
    demo.admin.enrol("odd", properties={"accelerators": [None, "text", {"type": MARKUP, "pci_address": 7}]})
    inventory = {"inventory": {"disks": "none", "interfaces": [None], "cpu": None, "memory": {}}}
    ops.page.route("**/inventory", lambda route: route.fulfill(json=inventory))
    ops.open("machines/odd")
    ops.sees(MARKUP, "NUMA node unknown", within=".tree")
    ops.page.get_by_role("button", name="Verify its BMC").focus()
    change(demo.admin, "odd", maintenance=True, maintenance_reason="A fan")
    ops.page.evaluate("() => dispatchEvent(new Event('acted'))")
    ops.sees("In maintenance: A fan")
    assert ops.page.evaluate("() => document.activeElement.textContent") == "Verify its BMC"
