"""cyborg-tempest-plugin's API tests."""

import json
import re
import subprocess

import pytest

from tests.harness.api import H100
from tests.harness.commands import ROOT, environment, peer
from tests.harness.site import PASSWORD

pytestmark = pytest.mark.real

CONFIG = """[DEFAULT]
log_file = {folder}/tempest.log
[auth]
use_dynamic_credentials = false
test_accounts_file = {folder}/accounts.json
[identity]
uri_v3 = {url}/identity/v3
[service_available]
neutron = false
[cyborg_policy]
enforce_new_defaults = true
[oslo_concurrency]
lock_path = {folder}/locks
"""
DEMAND_A_500 = {
    f"test_create_device_profile_{name}" for name in ("server_fault", "name_is_null", "name_to_long")
}


def test_tempest_passes_but_for_the_tests_that_demand_a_500(site, tmp_path):
    python, accounts = peer("python"), []
    site.admin.add_host("h", gpus=[H100])
    for number, role in enumerate(["admin", "admin", "manager", "member", "member", "reader", "service"] * 2):
        site.add_user(f"user-{number}", role, "lab")
        accounts.append({"username": f"user-{number}", "project_name": "lab", "roles": [role]})
    site.add_user("system", "admin", None)
    accounts.append({"username": "system", "system": "all", "roles": ["admin"]})
    shared = {"password": PASSWORD, "user_domain_name": "Default"}
    (tmp_path / "accounts.json").write_text(json.dumps([each | shared for each in accounts]))
    (tmp_path / "tempest.conf").write_text(CONFIG.format(folder=tmp_path, url=site.url))
    output = subprocess.run(
        [python, "-m", "unittest", "discover", "-v", "-s", "cyborg_tempest_plugin.tests.api"],
        cwd=tmp_path,
        env=environment(TEMPEST_CONFIG_DIR=str(tmp_path)),
        capture_output=True,
        text=True,
    ).stderr
    assert set(re.findall(r"^(?:ERROR|FAIL): (\w+)", output, re.M)) == DEMAND_A_500, output
    ran = int(re.search(r"^Ran (\d+) tests", output, re.M)[1])
    assert "skipped" not in output.splitlines()[-1]
    assert f"{ran - len(DEMAND_A_500)} of the {ran}" in (ROOT / "docs/compatibility.md").read_text()
