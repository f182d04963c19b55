"""The commands of docs/first-rack.md, as they stand there, on a simulated machine."""

import re
import sys
from contextlib import closing
from pathlib import Path

import pytest

from rackwright.simulator import disks, hardware
from tests.harness.commands import ROOT, environment, peer, run
from tests.harness.site import Site, write_files

pytestmark = pytest.mark.real
# The site stands in for the first. The next needs root, and the last two are the other way to join.
LEFT_OUT = "rackwright serve", "rackwright ramdisk build", "rackwright host token", "rackwright agent --join"


def test_they_take_a_machine_to_a_lease(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/first-rack.md").read_text(), re.S)
    lines = [line for line in "".join(blocks).splitlines() if not line.startswith(LEFT_OUT)]
    files = {
        "ramdisk/ipa.kernel": "MZ",
        "ramdisk/ipa.initramfs": "-",
        ".ssh/id_ed25519.pub": "ssh-ed25519 AAAAC3",
    }
    write_files(tmp_path, files)
    (tmp_path / "debian-12-generic-amd64.qcow2").write_bytes(disks.image(4096))
    (tmp_path / "site").mkdir()
    with closing(Site(tmp_path / "site", "")) as site:
        (tmp_path / "rack").symlink_to(site.state_dir)
        machine = site.rack.add("gpu-1", hardware.L4_SERVER)
        bmc, motd = machine.driver_info, tmp_path / "motd"
        script = "\n".join(lines)
        for theirs, ours in (
            ("https://BMC", bmc["redfish_address"]),
            ("=USER", f"={bmc['redfish_username']}"),
            ("=PASSWORD", f"={bmc['redfish_password']}"),
            ("/etc/motd", str(motd)),  # The simulated host is this machine.
        ):
            assert theirs in script
            script = script.replace(theirs, ours)
        path = f"{Path(sys.executable).parent}:{peer('openstack').parent}:/usr/bin:/bin"
        done = run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment(HOME=str(tmp_path), PATH=path))
        assert motd.read_text() == "gpu-1 is managed by Rackwright.\n"
        assert (machine.disk.history, site.admin.free("gpu-1", "PGPU")) == (["write"], 1)
        assert "Chose gpu-1" in done.stdout
