"""Our dnsmasq: its files, and keeping exactly one running."""

import logging
import signal
import subprocess
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from oslo_config import cfg

from inventory_api.boot import dhcp_settings, programs
from inventory_api.boot.admission import Admission
from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError

LOG = logging.getLogger(__name__)
_START_SECONDS = 10
_OTHER_NAMES = {dhcp_settings.UEFI_LOADER: ("ipxe-snponly-x86_64.efi", "ipxe.efi", "ipxe-x86_64.efi")}


class Dnsmasq:
    def __init__(self, conf: cfg.ConfigOpts, base: str, folder: Path) -> None:
        """dnsmasq drops root, so `folder` must be readable by all."""
        self._folder, self._command = folder, [programs.find("dnsmasq", "dnsmasq-base"), *_arguments(folder)]
        self._process: subprocess.Popen[str] | None = None
        self._hosts: str | None = None
        write_atomically(
            folder / "dnsmasq.conf", dhcp_settings.for_own_dnsmasq(conf, base, folder), mode=0o644
        )
        (folder / "tftp").mkdir(exist_ok=True)
        (folder / "tftp").chmod(0o755)
        for name in (dhcp_settings.BIOS_LOADER, dhcp_settings.UEFI_LOADER):
            write_atomically(folder / "tftp" / name, loader(conf, name).read_bytes(), mode=0o644)

    def serve(self, admission: Admission) -> None:
        """Start it if it does not run. It never runs with an older list than this."""
        if admission.strangers:
            hosts = "".join(f"{mac},ignore\n" for mac in sorted(admission.exceptions))
        else:
            hosts = "".join(f"{mac}\n" for mac in sorted(admission.exceptions)) + "*:*:*:*:*:*,ignore\n"
        if changed := hosts != self._hosts or not (self._folder / "hosts").exists():
            write_atomically(self._folder / "hosts", hosts, mode=0o644)
            self._hosts = hosts
        if self._process is None or self._process.poll() is not None:
            if self._process:
                LOG.warning("dnsmasq ended with status %s, and is started again.", self._process.returncode)
            self._start()
        elif changed:
            self._process.send_signal(signal.SIGHUP)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _start(self) -> None:
        self._process = process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
        settled, said, started = threading.Event(), deque[str](maxlen=3), []

        def relay() -> None:
            for line in process.stderr or ():
                said.append(line.strip())
                # It reads the hosts file last, and only from then on can it take a signal.
                if f"read {self._folder}/hosts" in line:
                    started.append(True)
                    settled.set()
                else:
                    LOG.info("%s", said[-1])
            settled.set()

        threading.Thread(target=relay, name="dnsmasq", daemon=True).start()
        if not (settled.wait(_START_SECONDS) and started):
            self.stop()
            cause = " ".join(said).strip()
            raise SetupError(f"dnsmasq did not start: {cause}. It needs root, and its ports free.")


def end_orphan(folder: Path) -> None:
    """One that outlived a killed server is known by its config file, since pids are reused."""
    import psutil

    for process in psutil.process_iter(["cmdline"]):
        if (process.info["cmdline"] or [])[1:] == _arguments(folder):
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                process.kill()
                process.wait(2)


def _arguments(folder: Path) -> list[str]:
    return ["--keep-in-foreground", f"--conf-file={folder}/dnsmasq.conf"]


def loader(conf: cfg.ConfigOpts, name: str) -> Path:
    for each in (name, *_OTHER_NAMES.get(name, ())):
        for folder in conf.pxe.ipxe_folders:
            if (path := Path(folder, each)).is_file():
                return path
    raise SetupError(f"Network boot needs {name} in one of [pxe] ipxe_folders. Install the package ipxe.")
