"""A rack of emulated machines on a bridge, in a network namespace with no way out."""

import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.harness.api import User
from tests.harness.commands import ROOT, rackwright
from tests.harness.ipmi import IpmiSim
from tests.harness.network import Neighbour, ip, private_network
from tests.harness.site import write_config
from tests.rigs.guest import Guest

SERVER, BMC = "10.77.0.1", "10.77.0.11"
PXE_MAC, OTHER_MAC = "52:54:00:77:00:01", "52:54:00:77:00:02"
LEASING = "10.77.0.0/24 range=10.77.0.100-10.77.0.200"


class Lab:
    def __init__(self, folder, spawn, stack):
        self.folder, self.state_dir, self.spawn, self._stack = folder, folder / "state", spawn, stack
        ip(
            "link add br0 type bridge",
            "link set br0 up",
            f"addr add {SERVER}/24 dev br0",
            f"addr add {BMC}/24 dev br0",
        )
        ip("link set br0 address 52:54:00:77:00:fe")

    def serve(self, *subnets, config=""):
        lines = "".join(f"subnet = {subnet}\n" for subnet in subnets)
        path = write_config(
            self.folder,
            "",
            f"[DEFAULT]\nlisten_address = 0.0.0.0\n[firewall]\ndnsmasq_interface = br0\n[dnsmasq]\n{lines}"
            f"[pxe]\nkernel_append_params = console=ttyS0 quiet ipa-lldp-timeout=2\n{config}",
        )
        self.server = self.spawn("serve", "--config-file", path)
        self._stack.callback(self.server.stop)  # So that it ends its dnsmasq.
        assert self.server.url
        self.admin = User.admin_of(self.state_dir)

    def upload_ramdisk(self):
        rackwright("ramdisk", "upload", ROOT / ".ramdisk", "--state-dir", self.state_dir)

    def neighbour(self, name, bridge="br0", **more):
        return self._stack.enter_context(closing(Neighbour(name, bridge, **more)))

    def guest(self, devices):
        return self._stack.enter_context(closing(Guest(self.folder / "guest", self.spawn, devices)))

    def machine(self, *, uefi):
        """Behind its BMC, with two NICs, two disks and two NUMA nodes."""
        folder = self.folder / "machine"
        words = f"""{self.qemu(uefi=uefi)} -chardev socket,id=bmc,host=127.0.0.1,port=9002,reconnect=1
            -device ipmi-bmc-extern,id=b0,chardev=bmc -device isa-ipmi-kcs,bmc=b0"""
        script = (
            f"grep -qsx pxe bootdev || [ ! -e bootdev ] && NIC=1 || NIC=9; exec {' '.join(words.split())}"
        )
        return self._stack.enter_context(
            closing(IpmiSim(folder, BMC, 623, ["sh", "-c", script], system_port=9002))
        )

    def qemu(self, *, uefi):
        """A command for a shell in the machine's folder. $NIC is the network's place in the boot order."""
        (folder := self.folder / "machine").mkdir()
        for number in range(2):
            ip(f"tuntap add tap{number} mode tap", f"link set tap{number} master br0 up")
        shutil.copyfile(Path("/usr/share/OVMF/OVMF_VARS_4M.fd"), folder / "vars")
        for name, gib in (("vda", 20), ("nvme", 8)):
            with (folder / name).open("wb") as disk:
                disk.truncate(gib * 2**30)
        firmware = """-drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.fd
            -drive if=pflash,format=raw,file=vars"""
        words = f"""qemu-system-x86_64 -M q35 -accel tcg -cpu max -m 2048 -smp 2,sockets=2 -nodefaults
            -display none -no-reboot -chardev file,id=tty,path=console.log,append=on -serial chardev:tty
            -smbios type=1,manufacturer=Lab,product=Node,serial=SN0001
            -object memory-backend-ram,id=m0,size=1G -object memory-backend-ram,id=m1,size=1G
            -numa node,nodeid=0,memdev=m0,cpus=0 -numa node,nodeid=1,memdev=m1,cpus=1
            -netdev tap,id=n0,ifname=tap0,script=no,downscript=no
            -device virtio-net-pci,netdev=n0,mac={PXE_MAC},bootindex=$NIC{",romfile=" * uefi}
            -netdev tap,id=n1,ifname=tap1,script=no,downscript=no
            -device e1000e,netdev=n1,mac={OTHER_MAC},romfile=
            -drive if=none,id=d0,format=raw,file=vda,cache=unsafe
            -device virtio-blk-pci,drive=d0,serial=VD0001,bootindex=2
            -drive if=none,id=d1,format=raw,file=nvme,cache=unsafe
            -device nvme,drive=d1,serial=NV0001,bootindex=3 {firmware * uefi}"""
        return " ".join(words.split())

    @property
    def console(self):
        return (self.folder / "machine/console.log").read_text(errors="replace")


@pytest.fixture
def lab(tmp_path, spawn):
    with private_network(), ExitStack() as stack:
        yield Lab(tmp_path, spawn, stack)
