"""A machine with a real kernel and an emulated IOMMU, which runs this checkout."""

import socket

from tests.harness.commands import ROOT
from tests.harness.network import ip
from tests.harness.waiting import until

ADDRESS = "10.77.0.20"


class Guest:
    """`kept` is /run/kept inside, and outlasts a reboot."""

    def __init__(self, folder, spawn, devices):
        self.kept, self._spawn = folder, spawn
        folder.mkdir()
        ip("tuntap add tap-guest mode tap", "link set tap-guest master br0 up")
        self._command = [
            *f"""qemu-system-x86_64 -M q35,kernel-irqchip=split -accel tcg -cpu max -m 1536 -nodefaults
            -display none -no-reboot -serial stdio -device intel-iommu,intremap=on,caching-mode=on
            -kernel {ROOT}/.ramdisk/tiny.kernel -initrd {ROOT}/.ramdisk/tiny.initramfs
            -virtfs local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap
            -virtfs local,path={folder},mount_tag=kept,security_model=none
            -netdev tap,id=n0,ifname=tap-guest,script=no,downscript=no
            -device virtio-net-pci,netdev=n0,mac=52:54:00:77:00:20,addr=10.0,romfile= {devices}""".split(),
            *("-append", f"console=ttyS0 quiet panic=-1 intel_iommu=on address={ADDRESS}"),
        ]
        self.start()

    def start(self):
        self._qemu = self._spawn(program=self._command)
        self._qemu.says("The guest is ready")
        until(self._answers)

    def run(self, script):
        """Returns what it printed. It must succeed."""
        with socket.create_connection((ADDRESS, 23), timeout=300) as shell:
            shell.sendall(f"(set -e\n{script}\n) </dev/null 2>&1; echo $?; exit\n".encode())
            *lines, status = shell.makefile().read().splitlines()
        assert status == "0", lines
        return "\n".join(lines)

    def close(self):
        """As when its power fails."""
        self._qemu.kill()

    def _answers(self):
        try:
            return self.run("echo yes")
        except ConnectionRefusedError:
            return False
