"""OpenIPMI's simulator as a BMC, in front of a command that stands for the machine."""

import os
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.waiting import until

PASSWORD = "s3cret"
CHASSIS = """#!/bin/sh
cd "$(dirname "$0")"
alive() { [ -f pid ] && grep -qs '^State:.[^Z]' /proc/$(cat pid)/status; }
off() { while alive; do kill $(cat pid); sleep 0.05; done; rm -f pid; }
case "$*" in set*) echo "$*" >> commands;; esac
case "$*" in
  "get power") alive && echo power:1 || echo power:0;;
  "get boot") echo "boot:$(cat bootdev 2>/dev/null || echo default)";;
  "set boot "*) echo "$3" > bootdev;;
  "set power 1") alive || { setsid sh machine </dev/null >>machine.log 2>&1 & echo $! > pid; };;
  "set power 0"|"set shutdown 1") off;;
esac
"""
LAN = """#!/bin/sh
shift; shift
for name in "$@"; do
  case $name in
    ip_addr) echo $name:{address};; ip_addr_src) echo $name:static;; *mac_addr) echo $name:52:54:00:77:00:11;;
    *) echo $name:0.0.0.0;;
  esac
done
"""


class IpmiSim:
    def __init__(self, folder, address, port, machine=("sleep", "infinity"), *, system_port=None):
        if not shutil.which("ipmi_sim"):
            pytest.skip("ipmi_sim, from the package openipmi, is not installed.")
        self.folder = folder
        (folder / "state").mkdir(parents=True)
        files = {
            "machine": f"exec {shlex.join(map(str, machine))}\n",
            "chassis": CHASSIS,
            "lan": LAN.format(address=address),
            "emu": "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\n"
            "sel_enable 0x20 1000 0x0a\nmc_enable 0x20\n",
            "conf": f'name "bmc"\nset_working_mc 0x20\nstartlan 1\naddr {address} {port}\npriv_limit admin\n'
            "allowed_auths_admin md5\nguid a123456789abcdefa123456789abcdef\n"
            f'lan_config_program "{folder}/lan eth0"\nendlan\nchassis_control "{folder}/chassis"\n'
            + (f"serial 15 127.0.0.1 {system_port} codec VM\n" if system_port else "")
            + f'user 2 true "admin" "{PASSWORD}" admin 10 md5\n',
        }
        for name, text in files.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o755)
        self.driver_info = {
            "ipmi_address": address,
            "ipmi_port": port,
            "ipmi_username": "admin",
            "ipmi_password": PASSWORD,
        }
        self.start()

    def start(self):
        command = ["ipmi_sim", "-c", "conf", "-f", "emu", "-s", "state", "-n"]
        self.process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL)
        sockets = f"/proc/{self.process.pid}/net/udp", f"/proc/{self.process.pid}/net/udp6"
        until(
            lambda: any(
                f":{self.driver_info['ipmi_port']:04X} " in Path(table).read_text() for table in sockets
            )
        )

    def chassis(self, *words):
        return subprocess.run(
            [self.folder / "chassis", *words], capture_output=True, text=True, check=True
        ).stdout

    @property
    def powered(self):
        return self.chassis("get", "power") == "power:1\n"

    @property
    def commands(self):
        path = self.folder / "commands"
        return path.read_text().splitlines() if path.exists() else []

    def stop(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.stop()
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
