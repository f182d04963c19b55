"""The manual's way to deploy, in a guest that boots systemd and has no network."""

import json
import sys
import time

import pytest

from tests.harness.commands import ROOT, copy_source, run
from tests.harness.waiting import until
from tests.rigs.debian import Debian

pytestmark = pytest.mark.rig
UNITS = "rackwright", "rackwright-agent"
PATIENCE = 600


@pytest.fixture
def guest(tmp_path):
    """With Rackwright installed from its wheel in /opt/rackwright, for Debian's Python."""
    venv = tmp_path / "guest/added/opt/rackwright"
    pip = sys.executable, "-m", "pip", "--quiet"
    copy_source(tmp_path / "source")
    wanted = "--constraint", ROOT / "constraints.txt", tmp_path / "source"
    run([*pip, "install", "--target", venv / "lib/python3.11/site-packages", *wanted])
    with Debian(tmp_path / "guest", booted=True) as system:
        system.sh("python3 -m venv --without-pip /opt/rackwright")
        system.write(
            "/usr/local/bin/rackwright", '#!/bin/sh\nexec /opt/rackwright/bin/python -m rackwright "$@"\n'
        )
        system.sh("chmod +x /usr/local/bin/rackwright; hostname h")
        yield system


def show(guest, unit, name):
    return guest.sh(f"systemctl show {unit} --property {name} --value")


def wait_for(check):
    until(lambda: check() or time.sleep(2), PATIENCE)


def ping(guest):
    assert guest.sh("rackwright exec h test.ping").startswith("h: succeeded")


def test_the_server_starts_the_agent_joins_from_the_bundle_and_both_come_back(guest):
    try:
        walk(guest)
    finally:
        print(guest.sh(f"journalctl --no-pager --lines 150 --unit {' --unit '.join(UNITS)}"))


def walk(guest):
    guest.sh("ip link add boot0 type dummy && ip address add 10.9.0.1/24 dev boot0 && ip link set boot0 up")
    guest.sh("rackwright init --listen-address 0.0.0.0 --network-boot")
    booting = (
        "[firewall]\ndnsmasq_interface = boot0\n[dnsmasq]\nsubnet = 10.9.0.0/24 range=10.9.0.10-10.9.0.20\n"
    )
    guest.sh("cat >> /etc/rackwright/rackwright.conf", f"{booting}[ssl]\nnames = 10.9.0.1\n")
    guest.sh("rackwright db upgrade && systemctl daemon-reload && systemctl enable --now rackwright")
    assert (
        guest.sh("ps -o user:20= -C dnsmasq -p $(systemctl show rackwright -p MainPID --value)").split()
        == ["rackwright"] * 2
    )

    guest.sh("rackwright agent bundle")
    line = guest.sh("rackwright host token --enable --line")
    assert "https://10.9.0.1:5050" in line
    assert "The agent runs." in guest.sh(f"cd /root && {line} --json-logs")
    guest.write("/var/lib/rackwright/pillar/top.sls", "base: {'*': [a]}")
    guest.write("/var/lib/rackwright/pillar/a.sls", "greeting: hello")
    guest.write(
        "/var/lib/rackwright/states/a.sls", "/etc/greeting: {file.managed: [contents_pillar: greeting]}"
    )
    assert guest.sh("rackwright state apply h a >&2 && cat /etc/greeting") == "hello"

    for unit in UNITS:
        guest.sh(f"kill -9 {show(guest, unit, 'MainPID')}")
    for unit in UNITS:
        wait_for(lambda: (show(guest, unit, "NRestarts"), show(guest, unit, "SubState")) == ("1", "running"))  # noqa: B023
    ping(guest)

    guest.sh(f"kill -STOP {show(guest, 'rackwright', 'MainPID')}")
    wait_for(
        lambda: (
            (show(guest, "rackwright", "NRestarts"), show(guest, "rackwright", "SubState"))
            == ("2", "running")
        )
    )
    assert "Watchdog timeout" in guest.sh("journalctl --unit rackwright")

    agent = show(guest, "rackwright-agent", "MainPID")
    assert "was up to date" in guest.sh(f"cd /root && {line}")
    assert show(guest, "rackwright-agent", "MainPID") == agent
    moved = line.replace("https://10.9.0.1", "https://127.0.0.1") + " --allow-plain-http"
    assert "up to date" not in guest.sh(f"cd /root && {moved}")
    assert guest.sh("cat /etc/default/rackwright-agent") == 'OPTIONS="--json-logs --allow-plain-http"'
    agent = show(guest, "rackwright-agent", "MainPID")
    guest.sh("echo '# newer' >> /opt/rackwright/lib/python3.11/site-packages/rackwright/agent/agent.py")
    guest.sh("rackwright agent bundle")
    upgrade = """rackwright exec '*' cmd.run "$(rackwright host token --expires 1s --line)" --timeout 600"""
    assert "Installed in" in guest.sh(upgrade)
    wait_for(lambda: show(guest, "rackwright-agent", "MainPID") not in ("0", agent))
    ping(guest)

    guest.sh(
        "rackwright db backup /var/backups/rackwright.zip && rackwright keys rotate && rackwright keys prune"
    )
    findings = json.loads(guest.sh("rackwright doctor --json", expect=(1,)))
    assert [each["check"] for each in findings if each["status"] == "failed"] == ["boot files"]  # No ramdisk.
    guest.sh("rackwright host retire h")
    wait_for(lambda: show(guest, "rackwright-agent", "ExecMainStatus") == "77")
    assert show(guest, "rackwright-agent", "ActiveState") == "failed"
