"""Binds that a caller chooses, as Nova's are."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

import pytest

from tests.harness.api import H100, L4, gpu_report
from tests.harness.waiting import until

ARQS = "/accelerator/v2/accelerator_requests"
GPU = {"resources:PGPU": 1}


def states(admin, arqs):
    return [admin.get(f"{ARQS}/{uuid}")["state"] for uuid in arqs]


def claim(admin, instance, unit):
    body = {
        "allocations": {unit["provider_uuid"]: {"resources": {"PGPU": 1}}},
        "project_id": "p",
        "user_id": "u",
        "consumer_generation": None,
        "consumer_type": "INSTANCE",
    }
    admin.put(f"/placement/allocations/{instance}", body)


def test_a_request_goes_through_its_states(admin, name):
    host = admin.add_host(name, gpus=[H100, H100])
    arqs, units, instance = admin.ask_for({"resources:PGPU": 2}), admin.units(name), str(uuid4())
    new = admin.get(f"{ARQS}/{arqs[0]}")
    assert [
        new[key] for key in ("state", "attach_handle_type", "attach_handle_uuid", "attach_handle_info")
    ] == ["Initial", "", None, {}]
    claim(admin, instance, units[0])
    admin.bind(arqs, units, name, instance)
    resolved = f"{ARQS}?instance={instance}&bind_state=resolved"
    first, second = host.attachments()
    host.confirm_devices(work=[first])
    assert (states(admin, arqs), admin.request("GET", resolved, expect=423).ok) == (
        ["BindStarted"] * 2,
        False,
    )
    host.confirm_devices(work=[second])
    assert [
        (each["state"], each["hostname"], each["attach_handle_info"]) for each in admin.get(resolved)["arqs"]
    ] == [
        ("Bound", name, {"domain": "0000", "bus": bus, "device": "00", "function": "0"})
        for bus in ("10", "11")
    ]
    assert "Unbind it first" in admin.bind(arqs, units, name, expect=409)
    admin.unbind(*arqs), admin.delete(f"/placement/allocations/{instance}")
    assert (states(admin, arqs), admin.free(name, "PGPU")) == (["Unbound"] * 2, 0)
    host.confirm_devices(work=[first, second])  # Old news.
    assert admin.units(name)[0]["unavailable"] == "its host has yet to clean it"
    host.confirm_devices()
    assert admin.free(name, "PGPU") == 2
    admin.delete(f"{ARQS}?instance={admin.bind(arqs, units, name)}", expect=204)
    admin.get(f"{ARQS}/{arqs[0]}", expect=404)
    admin.delete(f"{ARQS}?instance={uuid4()}", expect=204)


def test_more_requests_than_units_bind_nothing(admin, name):
    host = admin.add_host(name, gpus=[H100] * 16)
    arqs, units = admin.ask_for({"resources:PGPU": 18}), admin.units(name)
    assert "has one unit" in admin.bind(arqs, units + units[:2], name, expect=409)
    assert (set(states(admin, arqs)), admin.free(name, "PGPU"), host.attachments()) == ({"Initial"}, 16, [])


def test_a_bind_checks_provider_host_class_traits_and_status_and_leaves_nothing_behind(admin, name):
    host = admin.add_host(name)
    host.report(
        *(gpu_report(slot, H100) for slot in range(3)),
        gpu_report(3, L4),
        gpu_report(4, H100, unit={"resource_class": "FPGA"}),
        gpu_report(5, H100, unit={"obstacle": "it is the boot display"}),
        gpu_report(6, H100, unit={"traits": ["CUSTOM_NVIDIA_2330", "CUSTOM_OLD"]}),
    )
    good, disabled, claimed, other_model, fpga, display, old = admin.units(name)
    admin.post(f"/accelerator/v2/devices/{admin.devices(name)[1]['uuid']}/disable")
    claim(admin, stranger := str(uuid4()), claimed)
    arqs = admin.ask_for(
        {"resources:PGPU": 2, "trait:CUSTOM_NVIDIA_2330": "required", "trait:CUSTOM_OLD": "forbidden"}
    )
    for unit, status, message in (
        ({"provider_uuid": str(uuid4())}, 404, "No device has the resource provider"),
        (fpga, 400, "asks for PGPU"),
        (other_model, 400, "requires CUSTOM_NVIDIA_2330"),
        (old, 400, "forbids CUSTOM_OLD"),
        (disabled, 409, "because it is disabled"),
        (claimed, 409, f"because {stranger} holds it"),
        (display, 409, "because it is the boot display"),
    ):
        assert message in admin.bind(arqs, [good, unit], name, expect=status)
    assert f"is on the host {name}, not on elsewhere" in admin.bind(arqs[:1], [good], "elsewhere", expect=400)
    assert (states(admin, arqs), host.attachments()) == (["Initial"] * 2, [])
    instance = admin.bind(arqs[:1], [good], f"{name.upper()}.example.org")
    assert "already has requests" in admin.bind(arqs[1:], [claimed], name, instance, expect=400)


def test_one_device_that_fails_fails_its_instances_bind_and_all_are_cleaned(admin, name):
    host = admin.add_host(name, gpus=[H100] * 3)
    instance = admin.bind(admin.ask_for({"resources:PGPU": 3}), admin.units(name), name)
    host.confirm_devices(None, "it is stuck.")
    assert {(each["state"], each["reason"]) for each in admin.arqs(instance)} == {
        ("BindFailed", "The GPU at 0000:11:00.0 could not be prepared: it is stuck.")
    }
    assert [each["stage"] for each in host.attachments()] == ["leaving"] * 3
    host.confirm_devices("still stuck.")
    assert [unit["unavailable"] for unit in admin.units(name)] == [
        "its host cannot clean it: still stuck.",
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("method", "path", "body", "message"),
    [
        ("POST", "device_profiles", [{"name": "p"}], "groups"),
        ("POST", "device_profiles", [{"groups": [GPU]}], "name"),
        ("POST", "device_profiles", {"name": "p", "groups": [GPU]}, "list"),
        ("PATCH", "accelerator_requests", {}, "at least 1"),
        (
            "PATCH",
            "accelerator_requests",
            {"a": [{"op": "add", "path": "/hostname", "value": "h"}]},
            "once each",
        ),
        (
            "PATCH",
            "accelerator_requests",
            {"a": [{"op": op, "path": "/hostname"} for op in ("add", "remove")]},
            "either",
        ),
        ("GET", "accelerator_requests?bind_state=soon", None, "resolved"),
        ("GET", "devices?colour=red", None, "colour"),
        ("DELETE", "accelerator_requests", None, "Say which"),
        ("DELETE", "device_profiles", None, "Name the profiles"),
    ],
)
def test_a_malformed_call_gets_400_and_its_cause(admin, method, path, body, message):
    fault = json.loads(admin.call(method, f"/accelerator/v2/{path}", body, expect=400)["error_message"])
    assert (fault["faultcode"], fault["debuginfo"], message in fault["faultstring"]) == ("Client", None, True)


def test_a_project_has_its_own_requests_and_binds_only_through_a_service(shared_site, admin, name):
    admin.add_host(name, gpus=[H100])
    ada, bob = (shared_site.add_user(each, "member", each) for each in ("ada", "bob"))
    as_nova = {"X-Service-Token": shared_site.add_user("nova", "service", "service").token}
    admin.post("/accelerator/v2/device_profiles", [{"name": "own", "groups": [GPU]}])
    arqs = [each["uuid"] for each in ada.post(ARQS, {"device_profile_name": "own"})["arqs"]]
    assert bob.arqs() == []
    bob.delete(f"{ARQS}/{arqs[0]}", expect=404)
    for headers in ({}, {"X-Service-Token": bob.token}):
        ada.bind(arqs, admin.units(name), name, expect=403, headers=headers)
    ada.bind(arqs, admin.units(name), name, headers=as_nova)
    assert [(each["state"], each["hostname"]) for each in ada.arqs()] == [("BindStarted", None)]
    ada.delete(f"{ARQS}/{arqs[0]}", expect=403)
    ada.delete(f"{ARQS}/{arqs[0]}", expect=204, headers=as_nova)


def test_a_servers_own_requests_go_only_with_it(admin, name):
    admin.add_host(name, gpus=[H100])
    server = admin.decided(admin.create_server(admin.flavor(name, GPU), host=name))["id"]
    [arq] = admin.arqs(server)
    assert "Delete that instead" in admin.unbind(arq["uuid"], expect=409)
    admin.delete(f"{ARQS}?instance={server}", expect=409)


def test_a_lease_that_needs_no_preparing_is_recorded_as_bound_and_unbound(admin, name):
    host = admin.add_host(name, gpus=[H100])
    server = admin.decided(admin.create_server(admin.flavor(name, GPU), host=name))["id"]
    admin.delete(f"/compute/v2.1/servers/{server}")
    host.confirm()
    until(lambda: not admin.arqs(server))
    changes = [
        (each["action"], each["details"]) for each in admin.events(server) if each["kind"] == "instance"
    ]
    assert changes == [(action, {"addresses": ["0000:10:00.0"]}) for action in ("bound", "unbound")]


def test_racing_binds_servers_and_launchers_never_share_a_device(admin, name):
    host = admin.add_host(name, cpus=64, gpus=[H100] * 8)
    units, flavor = admin.units(name), admin.flavor(name, {"resources:PGPU": 2})
    requests = [admin.ask_for({"resources:PGPU": 2}) for _ in range(18)]

    def take(number):
        if number % 6 == 4:
            return [
                arq["device_rp_uuid"]
                for arq in admin.arqs(admin.decided(admin.create_server(flavor, host=name))["id"])
            ]
        if number % 6 == 5:
            placed = admin.schedule({"PGPU": 2}, host=name, expect="any").get("placements", [])
            return [provider for each in placed for provider in each["allocations"]]
        chosen = [units[number % 8], units[(number + 1) % 8]]
        outcome = admin.bind(requests[number], chosen, name, expect="any")
        assert len(outcome) == 36 or "cannot be bound" in outcome
        return [unit["provider_uuid"] for unit in chosen] if len(outcome) == 36 else []

    with ThreadPoolExecutor(18) as pool:
        taken = [provider for won in pool.map(take, range(18)) for provider in won]
    host.confirm_devices()
    assert len(taken) == len(set(taken)) >= 6
    assert set(taken) == {unit["provider_uuid"] for unit in admin.units(name) if unit["holder"]}


@pytest.fixture
def nova():
    """It fails once, and then keeps what it hears."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            heard.append((self.path, self.headers["OpenStack-API-Version"], body["events"]))
            self.send_response(503 if len(heard) == 1 else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v2.1", heard
        server.shutdown()


@pytest.mark.slow
def test_an_outside_nova_hears_of_each_outcome_even_if_the_host_never_answers(start_site, nova):
    url, heard = nova
    admin = start_site(f"[nova]\nendpoint_override = {url}\n[accelerator]\nbind_timeout = 3\n").admin
    host = admin.add_host("h", gpus=[H100, H100])
    (good, bad), units = admin.ask_for({"resources:PGPU": 2}), admin.units("h")
    first = admin.bind([good], units[:1], "h")
    host.confirm_devices()
    second = admin.bind([bad], units[1:], "h")
    assert "did not answer within [accelerator] bind_timeout" in admin.resolved(second)[0]["reason"]
    events = until(lambda: len(told := [each for *_, news in heard[1:] for each in news]) == 2 and told)
    assert {each[:2] for each in heard} == {("/v2.1/os-server-external-events", "compute 2.82")}
    assert events == [
        {"name": "accelerator-request-bound", "server_uuid": first, "tag": good, "status": "completed"},
        {"name": "accelerator-request-bound", "server_uuid": second, "tag": bad, "status": "failed"},
    ]


@pytest.mark.slow
def test_orphans_expire_but_a_stopped_instance_keeps_its_device(start_site):
    site = start_site()
    admin, host = site.admin, site.admin.add_host("h", gpus=[H100] * 3)
    stopped, deleted, unclaimed = instances = [str(uuid4()) for _ in range(3)]
    for instance, unit in zip(instances, admin.units("h"), strict=True):
        if instance != unclaimed:
            claim(admin, instance, unit)
        admin.bind(admin.ask_for(GPU), [unit], "h", instance)
    host.confirm_devices()
    admin.delete(f"/placement/allocations/{deleted}")
    with site.options("accelerator", orphan_time=1):
        admin.ask_for(GPU)
        until(lambda: len(admin.arqs()) == 2)
    assert [(each["instance_uuid"], each["state"]) for each in admin.arqs()] == [
        (stopped, "Bound"),
        (unclaimed, "Bound"),
    ]
    host.confirm_devices()
    assert admin.free("h", "PGPU") == 1
