"""Network namespaces of the tests' own, with no way out. They have no name, so none can be left behind."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness.commands import run
from tests.harness.waiting import until

CLONE_NEWNET = 0x40000000


@contextmanager
def private_network():
    """This thread, and every thread and process that it starts, sees only loopback until the block ends."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as original:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}.")
        try:
            ip("link set lo up")
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


def ip(*commands):
    for command in commands:
        run(["ip", *command.split()])


class Neighbour:
    """Another machine: a namespace with the interface eth0, cabled to a bridge."""

    def __init__(self, name, bridge, *, behind=None):
        self._holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        until(lambda: Path(f"/proc/{self._holder.pid}/comm").read_text() == "sleep\n")
        self.prefix = ["nsenter", "--target", str(self._holder.pid), "--net"]
        (behind.ip if behind else ip)(
            f"link add {name} type veth peer name eth0 netns {self._holder.pid}",
            f"link set {name} master {bridge} up",
        )
        self.ip("link set eth0 up", "link set lo up")

    def ip(self, *commands):
        for command in commands:
            run([*self.prefix, "ip", *command.split()])

    def lease(self, mac):
        """The address that this MAC is offered, or None."""
        self.ip(f"link set eth0 address {mac}")
        command = [
            *self.prefix,
            "busybox",
            "udhcpc",
            "-q",
            "-n",
            "-f",
            "-t",
            "2",
            "-T",
            "1",
            "-i",
            "eth0",
            "-s",
            "/bin/true",
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0 or "no lease" in done.stderr, done.stderr
        return done.stderr.partition("lease of ")[2].split(" ")[0] or None

    def close(self):
        self._holder.kill()
        self._holder.wait()
