"""The settings of our own dnsmasq, and those for a site's own DHCP server or PXELINUX."""

import json
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from oslo_config import cfg

from inventory_api.boot import networks, scripts
from inventory_api.boot.subnets import Subnet
from rackwright_common.errors import SetupError

BIOS_LOADER, UEFI_LOADER = "undionly.kpxe", "snponly.efi"


def base_url(conf: cfg.ConfigOpts, host: str, port: int) -> str:
    """Where machines reach a process that listens on this address."""
    if conf.pxe.inspector_url:
        return str(conf.pxe.inspector_url).rstrip("/").removesuffix("/v1")
    if host in ("0.0.0.0", "::") and (interface := conf.firewall.dnsmasq_interface):
        host = next((str(each.ip) for each in networks.addresses_of(interface) if each.version == 4), "")
        if not host:
            raise SetupError(
                f"[firewall] dnsmasq_interface: {interface} does not exist or has no IPv4 address."
            )
    if host in ("0.0.0.0", "::", "::1", "localhost") or host.startswith("127."):
        raise SetupError(
            f"Machines cannot be sent to {host}. Listen on the boot interface's address, or on 0.0.0.0 with "
            "[firewall] dnsmasq_interface naming that interface; or set [pxe] inspector_url."
        )
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def for_own_dnsmasq(conf: cfg.ConfigOpts, base: str, folder: Path) -> str:
    lines = [
        "port=0",  # No DNS.
        f"interface={conf.firewall.dnsmasq_interface}",
        "except-interface=lo",
        "bind-dynamic",
        "no-ping",  # It answers nobody while it waits, for seconds at a time.
        "dhcp-lease-max=65535",
        f"dhcp-leasefile={folder}/leases",
        f"dhcp-hostsfile={folder}/hosts",
        "pid-file=",
        "log-facility=-",
        "enable-tftp",
        f"tftp-root={folder}/tftp",
        *_boot_lines(base),
    ]
    for number, subnet in enumerate(conf.dnsmasq.subnet):
        lines += _subnet_lines(f"subnet{number}", subnet, conf.dnsmasq.lease_time, base)
    return "".join(f"{line}\n" for line in lines)


def _boot_lines(base: str) -> list[str]:
    return [
        "dhcp-match=set:ipxe,175",
        *(f"dhcp-match=set:efi,option:client-arch,{architecture}" for architecture in (7, 9)),
        f"dhcp-boot=tag:ipxe,{base}/boot.ipxe",
        f"dhcp-boot=tag:!ipxe,tag:efi,{UEFI_LOADER}",
        f"dhcp-boot=tag:!ipxe,tag:!efi,{BIOS_LOADER}",
    ]


def _subnet_lines(tag: str, subnet: Subnet, lease_time: int, base: str) -> Iterator[str]:
    network = subnet.network
    if subnet.leases is None:
        yield f"dhcp-range=set:{tag},{network.network_address},proxy,{network.netmask}"
        for platform, loader in (
            ("x86PC", BIOS_LOADER),
            ("X86-64_EFI", UEFI_LOADER),
            ("BC_EFI", UEFI_LOADER),
        ):
            yield f"pxe-service=tag:{tag},tag:!ipxe,{platform},Rackwright,{loader}"
            yield f"pxe-service=tag:{tag},tag:ipxe,{platform},Rackwright,{base}/boot.ipxe"
        return
    yield f"dhcp-range=set:{tag},{subnet.leases[0]},{subnet.leases[1]},{network.netmask},{lease_time}"
    # With no value, dnsmasq does not offer itself.
    for name, address in (("router", subnet.router), ("dns-server", subnet.dns)):
        yield f"dhcp-option=tag:{tag},option:{name}" + (f",{address}" if address else "")


def for_site(conf: cfg.ConfigOpts, base: str, style: str) -> str:
    server = urlsplit(base).hostname
    loaders = f"Serve {BIOS_LOADER} and {UEFI_LOADER}, from the ipxe package, by TFTP"
    if style == "dnsmasq":
        return "\n".join([f"# {loaders} (enable-tftp, tftp-root).", *_boot_lines(base), ""])
    if style == "isc":
        return (
            f"# {loaders} at next-server.\n"
            "option client-arch code 93 = unsigned integer 16;\n"
            f"next-server {server};\n"
            'if exists user-class and option user-class = "iPXE" {\n'
            f'    filename "{base}/boot.ipxe";\n'
            "} elsif option client-arch = 00:07 or option client-arch = 00:09 {\n"
            f'    filename "{UEFI_LOADER}";\n'
            "} else {\n"
            f'    filename "{BIOS_LOADER}";\n'
            "}\n"
        )
    if style == "kea":
        tests = {
            f"{base}/boot.ipxe": "substring(option[77].hex,0,4) == 'iPXE'",
            UEFI_LOADER: "option[93].hex == 0x0007 or option[93].hex == 0x0009",
            BIOS_LOADER: "option[93].hex == 0x0000",
        }
        classes = [
            {"name": f"rackwright-{number}", "test": test, "next-server": server, "boot-file-name": file}
            for number, (file, test) in enumerate(tests.items())
        ]
        return f'// {loaders} at next-server.\n"client-classes": {json.dumps(classes, indent=2)}\n'
    kernel, ramdisk = conf.conductor.deploy_kernel, conf.conductor.deploy_ramdisk
    return (
        f"# pxelinux.cfg/default, with {kernel} and {ramdisk} beside pxelinux.0. Every machine "
        "that reads it\n"
        "# boots the ramdisk, so offer it only to those that should.\n"
        "default inspect\n"
        "label inspect\n"
        f"kernel {kernel}\n"
        f"append initrd={ramdisk} {scripts.kernel_arguments(conf, base, None, for_all=True)}\n"
        "ipappend 2\n"
    )
