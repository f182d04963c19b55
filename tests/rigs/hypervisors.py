"""Hosts with a real libvirtd, each in namespaces of its own, and the real agent."""

import socket
from contextlib import suppress
from pathlib import Path

import psutil

from rackwright.simulator import hardware
from tests.harness.commands import RACKWRIGHT, run
from tests.harness.waiting import until

LIBVIRTD = Path(__file__).with_name("libvirtd.sh")
BRIDGE = "br-guests"


def uri_of(folder):
    return f"qemu+unix:///system?socket={folder}/run/libvirt/libvirt-sock"


class Hypervisor:
    """Its sysfs is made up, so that the two are different machines."""

    def __init__(self, lab, folder, number):
        self.name, self.folder, self._lab = folder.name, folder, lab
        self.state_dir, self._address = folder / "agent", f"10.77.0.{30 + number}"
        self._sysfs = hardware.write(folder / "machine", hardware.L4_SERVER, number)
        self._network = lab.neighbour(f"to-{self.name}")
        self._network.ip(
            f"link add {BRIDGE} type bridge",
            f"link set eth0 master {BRIDGE}",
            f"link set {BRIDGE} address 52:54:00:77:01:{number:02x} up",
            f"addr add {self._address}/24 dev {BRIDGE}",
        )

    def boot(self, *join):
        (boot_id := self._sysfs.parent / "proc/sys/kernel/random/boot_id").parent.mkdir(
            parents=True, exist_ok=True
        )
        boot_id.write_text(Path("/proc/sys/kernel/random/uuid").read_text())
        # When the first process of a PID namespace is killed, the kernel ends the rest.
        own = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "sh"]
        self._system = self._lab.spawn(
            self.folder, self._address, program=[*self._network.prefix, *own, LIBVIRTD]
        )
        until(lambda: self._listens())
        self.virsh("capabilities")
        self.start_agent(*join)

    def start_agent(self, *join):
        options = "--state-dir", self.state_dir, "--sysfs-root", self._sysfs, "--libvirt", uri_of(self.folder)
        self.agent = self._lab.spawn(
            "agent", "--name", self.name, *options, *join, program=[*self._network.prefix, *RACKWRIGHT]
        )

    def lose_power(self):
        self.agent.kill()
        processes = psutil.Process(self._system.process.pid).children(recursive=True)
        self._system.kill()
        until(lambda: not any(map(_is_alive, processes)))
        run(["rm", "-rf", self.folder / "run"])

    def libvirtd(self):
        return next(
            each
            for each in psutil.Process(self._system.process.pid).children(recursive=True)
            if each.name() == "libvirtd"
        )

    def virsh(self, *arguments):
        return run(["virsh", "-k0", "-c", uri_of(self.folder), *arguments]).stdout

    def domains(self):
        return self.virsh("list", "--name").split()

    def _listens(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(f"{self.folder}/run/libvirt/libvirt-sock") == 0


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
