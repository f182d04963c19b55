"""No secret is in a log, a reply, an event or a metric."""

import logging
import re

import pytest

from rackwright import assembly, clouds
from rackwright_common import logs
from tests.harness.api import sign_in_body
from tests.harness.commands import free_port
from tests.harness.furnished import SECRETS, furnish
from tests.harness.servers import sqlite_only
from tests.harness.waiting import until

pytestmark = pytest.mark.slow
OWN = {name: f"hush-{name}-of-the-site" for name in ("webhook", "bearer", "metrics", "typed")}


@sqlite_only
def test_after_a_busy_day_at_debug_level(start_site, caplog):
    caplog.set_level(logging.DEBUG)
    for name in logs._LIBRARIES:
        caplog.set_level(logging.WARNING, name)
    caplog.handler.setLevel(logging.DEBUG)
    site = start_site(
        f"[alerts]\nwebhook_url = http://127.0.0.1:{free_port()}/{OWN['webhook']}\nevents = *\n"
        f"webhook_token = {OWN['bearer']}\n[metrics]\ntoken = {OWN['metrics']}\n"
    )
    admin, (host, _) = site.admin, furnish(site)
    admin.provision("bmc", "manage", "enroll")
    until(lambda: "Cannot reach the webhook" in caplog.text)
    wrong = [
        ("/identity/v3/auth/tokens", sign_in_body("admin", OWN["typed"])),
        ("/identity/v3/auth/tokens", sign_in_body("admin", [OWN["typed"]])),
        ("/identity/hosts/join", {"token": OWN["typed"], "credential": OWN["typed"]}),
        ("/baremetal/v1/nodes", {"driver": "absent", "driver_info": {"ipmi_password": OWN["typed"]}}),
    ]
    shown = {path: admin.request("POST", path, body, expect="any").text for path, body in wrong}
    found = set(re.findall(r"[0-9a-f]{8}-[0-9a-f-]{27}", caplog.text + admin.story("h")))
    paths = [
        prefix + r.path
        for prefix, api in assembly.mounts(None).items()
        if prefix
        for r in api.routes
        if r.method == "GET"
    ]
    for path in (*(each for each in paths if "<" not in each), "/metrics"):
        shown[path] = admin.request("GET", path, expect="any").text
        found |= set(re.findall(r'"(?:id|uuid)": ?"([0-9a-f-]{36})"', shown[path]))
    for path in (each for each in paths if "<" in each and "/agent/" not in each):
        for ident in (*found, "h"):
            url = re.sub("<.*?>", "h", re.sub("<.*?>", ident, path, count=1))
            shown[url] = admin.request("GET", url, expect="any").text
    shown["the log"] = caplog.text
    results = [where for where, text in shown.items() if SECRETS["output"] in text]
    assert results  # A command's output is for the admin who asks for the job's results.
    assert all(re.fullmatch("/state/v1/jobs/.*/hosts(/h)?", where) for where in results)
    secrets = {name: value for name, value in (SECRETS | OWN).items() if name != "output"} | {
        "password": clouds.find(None, site.state_dir)["password"],
        "key": (site.state_dir / "secret.key").read_text().strip(),
        "token": admin.token,
        "credential": host.token,
        "private key": "PRIVATE KEY",
        "sealed value": "gAAAAA",
    }
    assert [(name, where) for where, text in shown.items() for name in secrets if secrets[name] in text] == []
