"""A throwaway Debian system with the state engine in it: in a chroot, or booted with systemd in QEMU."""

import json
import shutil
import subprocess
from textwrap import dedent

import pytest

from tests.harness.commands import ROOT, run

IMAGE = ROOT / ".ramdisk/debian"
# Runs each command that it is sent. It needs no network.
SERVER = """
import json, subprocess, sys
print("ready", flush=True)
for line in sys.stdin:
    command, text = json.loads(line)
    done = subprocess.run(command, shell=True, input=text, capture_output=True, text=True, cwd="/")
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""
UNIT = """
[Service]
ExecStartPre=/bin/sh -c 'until [ -e /dev/vport*p1 ]; do sleep 1; done'
ExecStart=/bin/sh -c 'exec python3 /opt/server.py 0<>$(ls /dev/vport*p1) >&0'
Environment=HOME=/root
"""
ENTER = """
mount -t overlay overlay -o "lowerdir=$1/added:$2,upperdir=$1/upper,workdir=$1/work" "$1/root"
cd "$1/root"
mount -t proc -o ro proc proc
for name in null zero urandom; do mount --bind /dev/$name dev/$name; done
ip link set lo up
exec env -i HOME=/root PATH=/usr/sbin:/usr/bin chroot . python3 /opt/server.py
"""


class Debian:
    def __init__(self, folder, *, booted):
        if not (IMAGE / ".built").exists():
            pytest.skip("The Debian root is not built. Run make test-rigs.")
        added = folder / "added"
        shutil.copytree(ROOT / "state_engine", added / "opt/state_engine")
        (added / "opt/server.py").write_text(SERVER)
        command = self._guest(folder) if booted else self._chroot(folder)
        self._folder = folder
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._process.stdout.readline() == "ready\n"

    def _chroot(self, folder):
        for name in ("upper", "work", "root"):
            (folder / name).mkdir()
        apart = ["unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--kill-child"]
        return [*apart, "sh", "-euc", ENTER, "sh", folder, IMAGE]

    def _guest(self, folder):
        root, disk = folder / "added", folder / "disk"
        run(["cp", "-a", f"{IMAGE}/.", root])
        (root / "etc/systemd/system/server.service").write_text(UNIT)
        run(["systemctl", "--root", root, "add-wants", "multi-user.target", "server.service"])
        run(["mkfs.ext4", "-q", "-d", root, disk, "4G"])
        shutil.rmtree(root)
        return [
            *(
                "qemu-system-x86_64",
                "-cpu",
                "max",
                "-m",
                "1536",
                "-nodefaults",
                "-display",
                "none",
                "-no-reboot",
            ),
            *("-kernel", IMAGE / "vmlinuz", "-initrd", IMAGE / "initrd.img"),
            *("-append", "root=/dev/vda rw console=ttyS0 panic=1", "-serial", f"file:{folder}/console"),
            *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
            *(
                "-chardev",
                "stdio,id=server",
                "-device",
                "virtio-serial",
                "-device",
                "virtserialport,chardev=server",
            ),
        ]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)

    def sh(self, command, text="", *, expect=(0,)):
        print(json.dumps([dedent(command), text]), file=self._process.stdin, flush=True)
        status, output, errors = json.loads(self._process.stdout.readline())
        assert status in expect, f"{command}\n{output}\n{errors}"
        return output.strip()

    def write(self, path, text):
        self.sh(f"mkdir -p $(dirname {path}) && cat > {path}", dedent(text).lstrip("\n"))

    def call(self, words):
        command = f"PYTHONPATH=/opt python3 -m state_engine --local --out json {words}"
        return json.loads(self.sh(command, expect=(0, 1)))["local"]

    def apply(self, sls, words=""):
        self.write("/srv/salt/main.sls", sls)
        results = self.call(f"state.apply main {words}")
        assert isinstance(results, dict), results
        return {result["__id__"]: result for result in results.values()}

    def converge(self, sls, *, unchanged=()):
        """The states must change as the dry run foresees, and then both runs must find nothing to do."""
        runs = [self.apply(sls, words) for words in ("test=True", "", "test=True", "")]
        for results, done in zip(runs, (None, True, False, False), strict=True):
            for key, each in results.items():
                changes = done is not False and key not in unchanged
                assert (each["result"], bool(each["changes"])) == (done if changes else True, changes), each
        return runs[1]

    def fails(self, sls, phrase, *, foreseen=True):
        for words in ["test=True"] * foreseen + [""]:
            [result] = self.apply(sls, words).values()
            assert result["result"] is False, result
            assert phrase in result["comment"]
