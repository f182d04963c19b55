"""A site that holds something of every kind, and a secret of every kind."""

import base64
import random

from tests.harness.api import H100
from tests.harness.reports import mac, report

DISK = random.Random(2).randbytes(2_500_000)
SECRETS = {name: f"hush-{name}-7f3a" for name in ("bmc", "rule", "data", "pillar", "argument", "output")}


def furnish(site):
    """Returns the host, and the job whose pillar it may read."""
    admin = site.admin
    site.write_states({"top.sls": "base: {'*': [web]}", "web.sls": "a: test.nop"})
    site.write_pillar({"top.sls": "base: {'*': [a]}", "a.sls": f"password: {SECRETS['pillar']}"})
    admin.enrol("bmc", {"redfish_address": "http://127.0.0.1:9", "redfish_password": SECRETS["bmc"]})
    admin.await_callback("inspected", mac(1))
    site.call_back(report(1))
    admin.patch("/baremetal/v1/nodes/bmc", [{"op": "add", "path": "/description", "value": "é🖥 '; --\n"}])
    rule = {"actions": [{"op": "log", "args": [SECRETS["rule"]]}], "sensitive": True}
    admin.post("/baremetal/v1/inspection_rules", rule)
    image = admin.upload("disk", DISK)
    host = admin.add_host("h", gpus=[H100, H100], guests=True).report_grains(os="Debian")
    admin.decided(server := admin.create_server(admin.flavor("gpu", {"resources:PGPU": "1"})))
    data = base64.b64encode(SECRETS["data"].encode()).decode()
    admin.decided(
        admin.create_server(admin.flavor("cpu"), "guest", imageRef=image, user_data=data, networks="none")
    )
    host.confirm_devices(), host.confirm()
    assert admin.built(server)["status"] == "ACTIVE"
    job = admin.execute("h", "cmd.run", "true", f"password={SECRETS['argument']}")
    host.run_job(returned=SECRETS["output"])
    admin.finished(job)
    admin.apply_states("h")
    return host, host.begin()["uuid"]


def as_seen(admin):
    """What users see of it, without the links, which have the port."""

    def plain(value):
        if isinstance(value, dict):
            return {name: plain(each) for name, each in value.items() if name not in ("links", "conductor")}
        return list(map(plain, value)) if isinstance(value, list) else str(value).replace(admin.url, "")

    paths = (
        "/baremetal/v1/nodes/detail",
        "/baremetal/v1/ports/detail",
        "/baremetal/v1/nodes/inspected/inventory",
        "/image/v2/images",
        "/compute/v2.1/servers/detail",
        "/accelerator/v2/accelerator_requests",
        "/compute/v2.1/audit",
    )
    return {path: plain(admin.get(path)) for path in paths}
