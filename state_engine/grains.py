"""Core grains: facts about this machine that cost no command and no network look-up."""

import os
import platform
from pathlib import Path
from typing import Any

from state_engine.config import Config

# From the ID in os-release to the `os` and `os_family` that trees test for.
_SYSTEMS = {
    "almalinux": ("AlmaLinux", "RedHat"),
    "alpine": ("Alpine", "Alpine"),
    "amzn": ("Amazon", "RedHat"),
    "arch": ("Arch", "Arch"),
    "centos": ("CentOS", "RedHat"),
    "debian": ("Debian", "Debian"),
    "fedora": ("Fedora", "RedHat"),
    "opensuse-leap": ("Leap", "Suse"),
    "rhel": ("RedHat", "RedHat"),
    "rocky": ("Rocky", "RedHat"),
    "sles": ("SUSE", "Suse"),
    "suse": ("SUSE", "Suse"),
    "ubuntu": ("Ubuntu", "Debian"),
}


def collect_grains(config: Config) -> dict[str, Any]:
    uname = os.uname()
    host, _, domain = uname.nodename.partition(".")
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    return {
        "id": config.id,
        "nodename": uname.nodename,
        "fqdn": uname.nodename,
        "host": host,
        "domain": domain,
        "kernel": uname.sysname,
        "kernelrelease": uname.release,
        "cpuarch": uname.machine,
        "num_cpus": os.cpu_count() or 1,
        "mem_total": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20,
        "init": "systemd" if Path("/run/systemd/system").is_dir() else "unknown",
        "shell": os.environ.get("SHELL") or "/bin/sh",
        "uid": os.geteuid(),
        "gid": os.getegid(),
        **system_grains(release),
        **config.grains,
    }


def system_grains(release: dict[str, str]) -> dict[str, Any]:
    """The `os*` grains for the fields of an os-release file."""
    own_id = release.get("ID", "")
    name = _SYSTEMS[own_id][0] if own_id in _SYSTEMS else release.get("NAME", "Linux")
    relatives = [own_id, *release.get("ID_LIKE", "").split()]
    version = release.get("VERSION_ID", "")
    major = version.partition(".")[0]
    grains: dict[str, Any] = {
        "os": name,
        "os_family": next((_SYSTEMS[each][1] for each in relatives if each in _SYSTEMS), name),
        "osrelease": version,
        "oscodename": release.get("VERSION_CODENAME", ""),
    }
    if major.isdecimal():
        grains["osmajorrelease"] = int(major)
    return grains
