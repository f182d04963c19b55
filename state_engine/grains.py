"""Core grains: facts about this machine that cost no command and no network look-up."""

import os
import re
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

# Formulas choose their syntax by it.
SALT_VERSION = (3006, 29)
_DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el", "i686": "i386"}
_DMI = {
    "manufacturer": "sys_vendor",
    "productname": "product_name",
    "serialnumber": "product_serial",
    "uuid": "product_uuid",
    "biosvendor": "bios_vendor",
    "biosversion": "bios_version",
    "biosreleasedate": "bios_date",
}
_HYPERVISORS = {"QEMU": "kvm", "KVM": "kvm", "VMware": "VMware", "innotek": "VirtualBox", "Xen": "xen"}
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


def core_grains(minion_id: str) -> dict[str, Any]:
    uname = os.uname()
    host, _, domain = uname.nodename.partition(".")
    lines = re.findall(r"(?m)^(\w+)=(.*)", _read("/etc/os-release") or _read("/usr/lib/os-release"))
    system = system_grains({key: value.strip("\"'") for key, value in lines})
    debian = system["os_family"] == "Debian"
    return {
        "id": minion_id,
        "nodename": uname.nodename,
        "localhost": uname.nodename,
        "fqdn": uname.nodename,
        "host": host,
        "domain": domain,
        "kernel": uname.sysname,
        "kernelrelease": uname.release,
        "kernelversion": uname.version,
        "cpuarch": uname.machine,
        "osarch": _DEBIAN_ARCHITECTURES.get(uname.machine, uname.machine) if debian else uname.machine,
        "init": "systemd" if Path("/run/systemd/system").is_dir() else "unknown",
        "server_id": int(sha256(minion_id.encode()).hexdigest(), 16) % 2**31,
        "machine_id": _read("/etc/machine-id"),
        "saltversion": ".".join(map(str, SALT_VERSION)),
        "saltversioninfo": list(SALT_VERSION),
        **system,
        **_process_grains(),
        **_hardware_grains(),
        **_systemd_grains(),
        **_network_grains(uname.nodename),
    }


def _read(path: str, most: int = 8192) -> str:
    try:
        with Path(path).open(errors="replace") as stream:
            return stream.read(most).strip()
    except OSError:
        return ""


def system_grains(release: dict[str, str]) -> dict[str, Any]:
    """The `os*` grains for the fields of an os-release file."""
    own_id, full_name = release.get("ID", ""), release.get("NAME", "Linux")
    name = _SYSTEMS[own_id][0] if own_id in _SYSTEMS else full_name
    relatives = [own_id, *release.get("ID_LIKE", "").split()]
    version = release.get("VERSION_ID", "")
    major = version.partition(".")[0]
    full_name = name if own_id == "debian" else full_name
    grains: dict[str, Any] = {
        "os": "CentOS Stream" if full_name == "CentOS Stream" else name,
        "os_family": next((_SYSTEMS[each][1] for each in relatives if each in _SYSTEMS), name),
        "osfullname": full_name,
        "osfinger": f"{full_name}-{version if name == 'Ubuntu' else major}",
        "osrelease": version,
        "osrelease_info": [int(part) if part.isdecimal() else part for part in version.split(".")],
        "oscodename": release.get("VERSION_CODENAME") or release.get("PRETTY_NAME", ""),
    }
    grains |= {"lsb_distrib_id": name, "lsb_distrib_release": version}
    grains["lsb_distrib_codename"] = grains["oscodename"]
    if major.isdecimal():
        grains["osmajorrelease"] = int(major)
    return grains


def _systemd_grains() -> dict[str, Any]:
    for folder in (f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib"):
        with suppress(OSError):
            names = " ".join(each.name for each in Path(folder, "systemd").iterdir())
            if found := re.search(r"libsystemd-shared-(\d+)", names):
                return {"systemd": {"version": found[1]}}
    return {}


def _process_grains() -> dict[str, Any]:
    import grp
    import pwd

    grains = {
        "shell": os.environ.get("SHELL") or "/bin/sh",
        "path": os.environ.get("PATH", ""),
        "pid": os.getpid(),
        "uid": os.geteuid(),
        "gid": os.getegid(),
        "pythonexecutable": sys.executable,
        "pythonversion": list(sys.version_info),
    }
    with suppress(KeyError):
        grains["username"] = pwd.getpwuid(os.geteuid()).pw_name
        grains["groupname"] = grp.getgrgid(os.getegid()).gr_name
    return grains


def _hardware_grains() -> dict[str, Any]:
    cpu = dict(re.findall(r"(?m)^(model name|flags)\s*: (.*)", _read("/proc/cpuinfo", 4096))[::-1])
    flags = cpu.get("flags", "").split()
    dmi = {grain: _read(f"/sys/class/dmi/id/{file}") for grain, file in _DMI.items()}
    known = (kind for word, kind in _HYPERVISORS.items() if word in dmi["manufacturer"] + dmi["productname"])
    grains = {
        "num_cpus": os.cpu_count() or 1,
        "cpu_model": cpu.get("model name", "Unknown"),
        "cpu_flags": flags,
        "mem_total": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20,
        "swap_total": int((re.findall(r"SwapTotal:\s*(\d+)", _read("/proc/meminfo")) or [0])[0]) // 1024,
        "virtual": next(known, "virtual" if "hypervisor" in flags else "physical"),
        "efi": Path("/sys/firmware/efi").is_dir(),
        **dmi,
    }
    if enforcing := _read("/sys/fs/selinux/enforce"):
        grains["selinux"] = {"enabled": True, "enforced": "Enforcing" if enforcing == "1" else "Permissive"}
    return grains


def _network_grains(fqdn: str) -> dict[str, Any]:
    import psutil

    def of_family(name: str) -> dict[str, list[str]]:
        return {
            interface: [each.address.partition("%")[0] for each in addresses if each.family.name == name]
            for interface, addresses in interfaces.items()
        }

    interfaces = psutil.net_if_addrs()
    four, six, links = of_family("AF_INET"), of_family("AF_INET6"), of_family("AF_PACKET")
    resolver = _read("/etc/resolv.conf")
    rows = (line.partition("#")[0].split() for line in _read("/etc/hosts", 2**20).split("\n"))
    listed = [row[0] for row in rows if fqdn in row[1:]]
    outer = [each for name in interfaces if name != "lo" for each in four[name] + six[name]]
    own = listed or [each for each in outer if not each.startswith("fe80")]
    gateways = re.findall(r"(?m)^\S+\s+0{8}\s+(\w{8})", _read("/proc/net/route"))
    return {
        "fqdn_ip4": [each for each in own if ":" not in each],
        "fqdn_ip6": [each for each in own if ":" in each],
        "ip4_gw": bool(gateways) and ".".join(map(str, int(gateways[0], 16).to_bytes(4, sys.byteorder))),
        "ipv4": sorted({address for addresses in four.values() for address in addresses}),
        "ipv6": sorted({address for addresses in six.values() for address in addresses}),
        "ip4_interfaces": four,
        "ip6_interfaces": six,
        "ip_interfaces": {interface: four[interface] + six[interface] for interface in interfaces},
        "hwaddr_interfaces": {interface: found[0] for interface, found in links.items() if found},
        "dns": {
            "nameservers": re.findall(r"(?m)^nameserver\s+(\S+)", resolver),
            "search": " ".join(re.findall(r"(?m)^search\s+(.*)", resolver)).split(),
        },
    }
