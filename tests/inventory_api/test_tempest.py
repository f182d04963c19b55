"""ironic-tempest-plugin's API tests. Those that fail must be exactly those that the manual lists."""

import json
import re
import subprocess
from contextlib import closing

import pytest

from tests.harness.commands import ROOT, environment, peer
from tests.harness.network import private_network
from tests.harness.site import PASSWORD, Site

pytestmark = pytest.mark.real

MODULES = (
    *(
        "nodes",
        "nodestates",
        "ports",
        "ports_negative",
        "portgroups",
        "chassis",
        "shards",
        "allocations",
        "drivers",
    ),
    *(
        "conductor",
        "api_discovery",
        "inspection_rules",
        "inspection_rules_negatives",
        "microversion_enforcement",
    ),
)
# The microversion tests of what belongs to deployment, which this API does not have.
ELSEWHERE = re.compile(
    r"microversion_enforcement.*(volume|runbook|template|vif|bios|firmware|vmedia|virtual_?media|passthru|indicator)",
    re.I,
)
CONFIG = """[DEFAULT]
log_file = {folder}/tempest.log
[auth]
use_dynamic_credentials = false
test_accounts_file = {folder}/accounts.json
[identity]
uri_v3 = {url}/identity/v3
[service_available]
ironic = true
nova = false
neutron = false
glance = false
cinder = false
swift = false
[enforce_scope]
ironic = false
[baremetal]
driver = fake-hardware
max_microversion = 1.96
enabled_hardware_types = fake-hardware
[oslo_concurrency]
lock_path = {folder}/locks
"""


def named(start, output):
    return set(re.findall(start + r" \(\S+admin\.test_([\w.]+)", output, re.M))


def test_tempest_passes_but_for_the_listed_tests(tmp_path):
    python = peer("python")
    with private_network(), closing(Site(tmp_path, "")) as site:  # Some tests hand the server outside URLs.
        scopes = {"in-project": {"project_name": "lab"}, "in-system": {"system": "all"}}
        for name, scope in scopes.items():
            site.add_user(name, "admin", scope.get("project_name"))
        accounts = [
            {
                "username": name,
                "password": PASSWORD,
                "user_domain_name": "Default",
                "roles": ["admin"],
                **scope,
            }
            for name, scope in scopes.items()
        ]
        (tmp_path / "accounts.json").write_text(json.dumps(accounts))
        (tmp_path / "tempest.conf").write_text(CONFIG.format(folder=tmp_path, url=site.url))
        modules = [f"ironic_tempest_plugin.tests.api.admin.test_{name}" for name in MODULES]
        env = environment(TEMPEST_CONFIG_DIR=str(tmp_path))
        done = subprocess.run(
            [python, "-m", "unittest", "-v", *modules], cwd=tmp_path, env=env, capture_output=True, text=True
        )
    (tmp_path / "output").write_text(done.stderr)

    ran, failed = named(r"^test\w+", done.stderr), named(r"^(?:ERROR|FAIL): \w+", done.stderr)
    assert f"Ran {len(ran)} tests" in done.stderr
    ran, failed = (
        {name.partition(".")[2] for name in names if not ELSEWHERE.search(name)} for names in (ran, failed)
    )
    manual = (ROOT / "docs/compatibility.md").read_text().partition("## Tempest")[2].partition("\n## ")[0]
    patterns = [each.replace("*", ".*") for each in re.findall(r"`(\w*Test[\w.*]+)`", manual)]
    assert sorted(name for name in failed if not any(re.fullmatch(each, name) for each in patterns)) == []
    assert [each for each in patterns if not any(re.fullmatch(each, name) for name in failed)] == []
    assert f"{len(ran - failed)} of the {len(ran)}" in manual
