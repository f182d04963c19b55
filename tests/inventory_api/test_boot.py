import random

import pytest

from inventory_api.boot import dhcp_settings
from rackwright import options
from rackwright_common.errors import SetupError
from tests.harness.commands import rackwright
from tests.harness.reports import mac

RAMDISK = random.Random(1).randbytes(3_000_000)


def test_only_a_waiting_machine_is_given_the_ramdisk(site, admin, tmp_path):
    def fetch(number, part, **more):
        return site.anyone.request("GET", f"/boot/{mac(number).replace(':', '-')}/{part}", **more)

    assert (
        f"chain {site.url}/boot/${{netX/mac:hexhyp}}/script" in site.anyone.request("GET", "/boot.ipxe").text
    )
    admin.await_callback("n", mac(1))
    assert "exit" in fetch(1, "script").text
    assert "rackwright ramdisk build" in admin.story("n")
    admin.upload("ipa.kernel", b"old")
    (tmp_path / "kernel").write_bytes(b"MZ kernel"), (tmp_path / "ramdisk").write_bytes(RAMDISK)
    rackwright("ramdisk", "upload", tmp_path / "kernel", tmp_path / "ramdisk", "--state-dir", site.state_dir)
    own = "%default% console=ttyS1\nshell || ${x}"
    admin.patch(
        "/baremetal/v1/nodes/n", [{"op": "add", "path": "/driver_info/kernel_append_params", "value": own}]
    )
    [line] = [line for line in fetch(1, "script").text.splitlines() if "shell" in line]
    assert f"BOOTIF={mac(1)} ipa-inspection-callback-url={site.url}/v1/continue " in line
    assert line.endswith("nofb vga=normal console=ttyS1 shell {x} || goto pause")
    assert (fetch(1, "kernel").content, fetch(1, "ramdisk").content) == (b"MZ kernel", RAMDISK)
    fetch(2, "ramdisk", expect=404)
    admin.awaiting()  # With no known MAC, it could be any machine.
    assert "kernel" in fetch(2, "script").text
    admin.provision("n", "abort", "inspect failed")
    assert "not being inspected" in fetch(1, "script").text


@pytest.mark.parametrize("server", ["dnsmasq", "isc", "kea", "pxelinux"])
def test_the_settings_for_a_sites_own_server_lead_here(server):
    conf, _ = options.load([], None)
    text = dhcp_settings.for_site(conf, dhcp_settings.base_url(conf, "10.1.0.1", 5050), server)
    assert f"http://10.1.0.1:5050/{'v1/continue' if server == 'pxelinux' else 'boot.ipxe'}" in text
    with pytest.raises(SetupError, match=r"cannot be sent to 127\.0\.0\.1"):
        dhcp_settings.base_url(conf, "127.0.0.1", 5050)
