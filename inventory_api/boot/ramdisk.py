"""Building a kernel and an initramfs that run ironic-python-agent, from Debian and PyPI packages."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rackwright_common.errors import SetupError

KERNEL, INITRAMFS, BOOTLOADER = "ipa.kernel", "ipa.initramfs", "ipa.bootloader"
AGENT = "ironic-python-agent==13.0.0"

_PROGRAMS = {"debootstrap": "debootstrap", "cpio": "cpio", "zstd": "zstd", "chroot": "coreutils"}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_UEFI_NAMES = {"amd64": "x64", "arm64": "aa64"}
_PACKAGES = (
    "python3 udev kmod iproute2 busybox procps pciutils lshw dmidecode ethtool ipmitool util-linux "
    "hdparm smartmontools nvme-cli mdadm ca-certificates firmware-bnx2 firmware-bnx2x firmware-qlogic "
    "parted gdisk qemu-utils dosfstools mtools efibootmgr bsdextrautils psmisc"
)
# What a server needs to reach its network, disks and BMC. What these depend on is kept too.
_WANTED_MODULES = re.compile(
    r"kernel/(drivers/(net/(ethernet|phy|mdio|virtio_net|vmxnet3|hyperv)|scsi|nvme/host|ata|block|virtio|md|pci"
    r"|char/ipmi|message|acpi|usb/(host|storage)|hid/(usbhid|hid-generic)|i2c/busses/i2c-i801"
    r"|infiniband/(hw/mlx|ulp/ipoib))|net/8021q|crypto/crc|lib/"
    r"|fs/(efivarfs|isofs|fat|nls/nls_(cp437|ascii|utf8|iso8859-1\.)))"
)
_UNNEEDED = (
    "usr/share/doc usr/share/man usr/share/locale usr/share/info var/cache var/lib/apt etc/apt "
    "opt/ipa/ironic_python_agent/tests"
)
# A file, because the logs collector has no journal to read here.
_AGENT_CONFIG = (
    "[DEFAULT]\nlog_file = /var/log/ironic-python-agent.log\nuse_stderr = true\n[mdns]\nuse_mdns = false\n"
)


@dataclass(frozen=True)
class Recipe:
    suite: str
    mirror: str
    agent: str  # A pip requirement.
    packages: Sequence[str]  # More from Debian, such as firmware.


def build(recipe: Recipe, output: Path, say: Callable[[str], object]) -> None:
    """Write the three files into `output`. Packages are installed only in a throwaway root."""
    architecture = _check_machine()
    try:
        output.mkdir(parents=True, exist_ok=True)
        # Beside the output, since /tmp is often small or mounted without exec and dev.
        work = tempfile.TemporaryDirectory(prefix=".building-", dir=output)
    except OSError as error:
        raise SetupError(f"Cannot write in {output}: {error.strerror}.") from error
    with work as name:
        folder = Path(name).absolute()
        root = folder / "root"
        say(f"Installing Debian {recipe.suite}.")
        include = f"--include={','.join([*_PACKAGES.split(), *recipe.packages])}"
        options = "--variant=minbase", "--components=main,non-free-firmware", include
        _run("debootstrap", *options, recipe.suite, root, recipe.mirror)
        say("Adding the kernel.")
        _add_kernel(root, architecture, folder / KERNEL)
        _make_bootloader(root, architecture, folder / BOOTLOADER)
        say(f"Installing {recipe.agent}.")
        _add_agent(root, recipe.agent)
        say("Packing.")
        for unneeded in _UNNEEDED.split():
            shutil.rmtree(root / unneeded, ignore_errors=True)
        shutil.rmtree(root / "var/log")
        (root / "var/log").mkdir()  # The logs collector sends all that is in it.
        for copied_from_this_machine in ("resolv.conf", "hostname"):
            (root / "etc" / copied_from_this_machine).unlink(missing_ok=True)
        pack = 'find . -print0 | cpio --null --create --format=newc --quiet | zstd -q -9 -T0 -o "$0"'
        _run("bash", "-o", "pipefail", "-c", pack, folder / INITRAMFS, folder=root)
        for made in (KERNEL, INITRAMFS, BOOTLOADER):
            (folder / made).replace(output / made).chmod(0o644)


def _check_machine() -> str:
    if os.geteuid() != 0:
        raise SetupError("Building a ramdisk needs root, because debootstrap does. Run it with sudo.")
    if missing := [package for program, package in _PROGRAMS.items() if not shutil.which(program)]:
        raise SetupError(f"Building a ramdisk needs the packages {', '.join(missing)}. Install them.")
    if platform.machine() not in _ARCHITECTURES:
        raise SetupError(f"A ramdisk can be built only on {' and '.join(_ARCHITECTURES)}.")
    return _ARCHITECTURES[platform.machine()]


def _add_kernel(root: Path, architecture: str, target: Path) -> None:
    """The package is unpacked and not installed, which would pull in Debian's own initramfs."""
    _run("chroot", root, "apt-get", "update")
    depends = _run("chroot", root, "apt-cache", "depends", f"linux-image-{architecture}")
    if not (package := re.search(r"Depends: (linux-image-\S+)", depends)):
        raise SetupError(f"The mirror has no linux-image-{architecture}.")
    unpacked = _unpack(root, package[1])
    next(unpacked.glob("boot/vmlinuz-*")).replace(target)
    found = next(unpacked.glob("**/lib/modules/*"))
    (root / "usr/lib/modules").mkdir(exist_ok=True)
    modules = found.replace(root / "usr/lib/modules" / found.name)
    shutil.rmtree(unpacked)
    _run("chroot", root, "depmod", modules.name)
    rows = [line.replace(":", "").split() for line in (modules / "modules.dep").read_text().splitlines()]
    kept = {module for row in rows if _WANTED_MODULES.match(row[0]) for module in row}
    for module in {row[0] for row in rows} - kept:
        (modules / module).unlink()
    _run("chroot", root, "depmod", modules.name)


def _make_bootloader(root: Path, architecture: str, target: Path) -> None:
    """An EFI system partition for virtual media, with the GRUB that Debian builds for its own CDs."""
    unpacked, name = _unpack(root, f"grub-efi-{architecture}-bin"), _UEFI_NAMES[architecture]
    if not (grub := next(unpacked.glob(f"**/gcd{name}.efi"), None)):
        grub = next(_unpack(root, f"grub-efi-{architecture}-unsigned").glob(f"**/gcd{name}.efi"))
    make = 'mkfs.vfat -C /tmp/esp 8192 && mmd -i /tmp/esp ::EFI ::EFI/BOOT && mcopy -i /tmp/esp "$0" "$1"'
    _run("chroot", root, "sh", "-c", make, f"/{grub.relative_to(root)}", f"::EFI/BOOT/BOOT{name.upper()}.EFI")
    (root / "tmp/esp").replace(target)
    shutil.rmtree(unpacked)


def _unpack(root: Path, package: str) -> Path:
    unpack = 'cd /tmp && apt-get download "$0" && dpkg-deb --extract "$0"_*.deb unpacked && rm "$0"_*.deb'
    _run("chroot", root, "sh", "-c", unpack, package)
    return root / "tmp/unpacked"


def _add_agent(root: Path, requirement: str) -> None:
    """This machine's pip does the download, so that its index and certificates apply."""
    version = _run("chroot", root, "python3", "-c", "import platform; print(platform.python_version())")
    tags = [f"--platform={tag}_{platform.machine()}" for tag in ("manylinux_2_28", "manylinux2014")]
    wheels = "--only-binary=:all:", f"--python-version={version.strip()}", *tags
    target = "--no-compile", "--target", root / "opt/ipa"
    # The extra-hardware collector runs hardware-detect, from the package hardware.
    _run(sys.executable, "-m", "pip", "install", *wheels, *target, "--", requirement, "hardware")
    for script in (root / "opt/ipa/bin").iterdir():
        if script.is_file() and (text := script.read_bytes()).startswith(b"#!"):
            script.write_bytes(b"#!/usr/bin/python3\n" + text.partition(b"\n")[2])
    shutil.rmtree(root / "opt/ipa/ironic_python_agent/tests", ignore_errors=True)
    compiling = "-m", "compileall", "-qq", "-j0", "--invalidation-mode=unchecked-hash", "/opt/ipa"
    subprocess.run(["chroot", root, "python3", *compiling], check=False, capture_output=True)
    # Not by PYTHONPATH, since the agent runs qemu-img through Python with no environment.
    (root / "usr/lib/python3/dist-packages").mkdir(parents=True, exist_ok=True)
    (root / "usr/lib/python3/dist-packages/ipa.pth").write_text("/opt/ipa\n")
    (root / "etc/ironic-python-agent.conf").write_text(_AGENT_CONFIG)
    for command in ("reboot", "poweroff"):  # There is no init system to ask.
        (root / "usr/sbin" / command).write_text(f"#!/bin/sh\nexec busybox {command} -f\n")
        (root / "usr/sbin" / command).chmod(0o755)
    shutil.copyfile(Path(__file__).with_name("ramdisk_init.sh"), root / "init")
    (root / "init").chmod(0o755)


def _run(*command: str | Path, folder: Path | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", umask=0o022
    )
    if done.returncode:
        last = " ".join([*done.stdout.splitlines()[-3:], *done.stderr.splitlines()[-3:]])
        raise SetupError(f"{' '.join(map(str, command[:4]))} failed: {last}")
    return done.stdout
