"""rackwright agent bundle, and the line that installs it. The rigs test it under systemd."""

import platform
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from rackwright.simulator import hardware
from tests.harness.commands import command, environment, run
from tests.harness.servers import sqlite_only

pytestmark = pytest.mark.slow
PYTHON = Path(sys.executable).resolve()  # Not the venv's, so it has none of the libraries.


@sqlite_only
def test_the_line_installs_checks_and_joins_and_again_upgrades_beside_a_workload(
    site, admin, spawn, tmp_path
):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed.")
    here, prefix = ("--state-dir", site.state_dir), tmp_path / "opt"
    assert "agent bundle' first" in command("host", "token", "--line", *here, expect=1)
    command("agent", "bundle", *here)
    secure = {"verify": site.state_dir / "ca.pem"}
    terms = site.url.replace("http:", "https:") + "/identity/hosts/tokens", {"enable": True}
    line = admin.post(*terms, **secure)["command"]
    places = (
        "--sysfs-root",
        hardware.write(tmp_path / "m", hardware.L4_SERVER, 1),
        "--state-dir",
        tmp_path / "a",
    )
    line += f" --no-service --prefix {prefix} --name h {' '.join(map(str, places))}"
    on_host = {"cwd": tmp_path, "env": environment(PYTHON=str(PYTHON))}

    wrong = re.sub("echo '.{8}", "echo '00000000", line)
    run(["sh", "-c", wrong], expect=1, **on_host)
    assert not prefix.exists()
    assert "Installed in" in run(["sh", "-c", line], **on_host).stdout
    assert not list(tmp_path.glob("rackwright-*"))
    first = (prefix / "current").resolve()
    spawn("agent", *places, program=[prefix / "current/bin/rackwright"])
    admin.pinned("h")
    site.write_states({"a.sls": "{{ grains.id }}: test.succeed_with_changes"})
    assert admin.result(admin.apply_states("h", sls=["a"]), "h")["changed"] == 1
    server = admin.built(admin.create_server(admin.flavor("f", {"resources:PGPU": "1"})))
    assert "Installed in" not in run(["sh", "-c", line], **on_host).stdout

    (tmp_path / "python/bin").mkdir(parents=True)
    (tmp_path / "python/bin/python3").symlink_to(PYTHON)
    with tarfile.open(tmp_path / "python.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "python", "cpython/install")
    command("agent", "bundle", "--python", tmp_path / "python.tar.gz", *here)
    assert "Installed in" in run(["sh", "-c", line], **on_host).stdout
    assert (prefix / "current").resolve() != first
    assert (prefix / "current/python/bin/python3").exists()
    assert (tmp_path / f"a/leases/{server['id']}.json").exists()
    assert len(admin.get("/image/v2/images")["images"]) == 2
    listing = [prefix / "current/bin/rackwright", "host", "list", *here]
    assert "1/2 PGPU" in run(listing).stdout


def test_a_damaged_bundle_installs_nothing(tmp_path):
    command("agent", "bundle", "--output", tmp_path / "bundle")
    (tmp_path / "short").write_bytes((tmp_path / "bundle").read_bytes()[:-1])
    install = "--no-service", "--prefix", tmp_path / "opt"
    assert "damaged or cut short" in run(["sh", tmp_path / "short", *install], expect=1).stderr
    assert not (tmp_path / "opt").exists()


def test_what_cannot_make_a_bundle_is_named(tmp_path):
    make = "agent", "bundle", "--output", tmp_path / "bundle"
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    assert "Give --wheels" in command(*make, "--architecture", other, expect=1)
    assert "has no wheel of click" in command(*make, "--wheels", tmp_path, expect=1)
    assert "not a relocatable Python" in command(*make, "--python", tmp_path, expect=1)
    assert not (tmp_path / "bundle").exists()
