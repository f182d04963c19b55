"""Generated machines: a sysfs, and a stand-in for the kernel that answers writes to it."""

import errno
import itertools
import os
import shutil
from pathlib import Path
from uuid import uuid4

import yaml

from accel_agent.pci import discovery, settings
from rackwright.simulator import hardware

GPU, AUDIO = ("10de", "2330", "030200"), ("10de", "22ba", "040300")
IB, ETHERNET = ("15b3", "1021", "020700"), ("8086", "1572", "020000")
NVME, BRIDGE = ("144d", "a808", "010802"), ("1000", "c030", "060400")


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    target.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target.resolve(), path.parent.resolve()))


def at(bus, function=0):
    return f"0000:{bus:02x}:00.{function}"


class Machine:
    def __init__(self, folder):
        self.folder, self.root, self.device_file = folder, folder / "sys", folder / "devices.yaml"
        self.writes, self.resets, self.refusals = [], [], {}
        self._own_drivers, self._groups = {}, itertools.count(100)
        put(self.root, {"bus/pci/drivers_probe": "", "bus/pci/drivers/vfio-pci/unbind": ""})
        self.boot()

    def path(self, address):
        return self.root / "bus/pci/devices" / address

    def add(self, address, ids=GPU, *, port=None, numa=0, driver=None, group=None, files=(), above=None):
        """By default it has a root port to itself, whose number is that of its bus."""
        domain, bus, _ = address.split(":")
        above = above or f"pci{domain}:00/{domain}:00:{int(bus, 16) if port is None else port:02x}.0"
        folder = hardware.add_function(self.root, f"{above}/{address}", *ids, numa)
        put(folder, {"driver_override": "(null)", "reset": "", **dict(files)})
        if group is not None:
            link(folder / "iommu_group", self.root / f"kernel/iommu_groups/{group}")
            link(folder / "iommu_group/devices" / address, folder)
        if driver:
            self._own_drivers[address] = driver
            self._bind(address, driver)
        return folder

    def remove(self, address):
        folder = self.path(address).resolve()
        if (folder / "iommu_group").exists():
            (folder / "iommu_group/devices" / address).unlink()
        self.path(address).unlink()
        shutil.rmtree(folder)

    def add_interface(self, address, name, *, route=None):
        link(self.root / "class/net" / name, self.path(address) / "net" / name)
        if route:
            put(self.folder, {"proc/net/route": f"Iface\n{name}\t0\t0\t1\t0\t0\t0\t{route}\t0\t0\t0"})

    def add_disk(self, address, name, *, mounted=False):
        link(self.root / "class/block" / name, folder := self.path(address) / "nvme/nvme0" / name)
        put(folder, {"dev": "259:1"})
        if mounted:
            put(self.folder, {"proc/self/mountinfo": "30 1 259:1 / /data rw - ext4 /dev/root rw"})

    def add_mdev_type(self, address, name, room, description=""):
        files = {
            "name": f"GRID {name}",
            "available_instances": room,
            "create": "",
            "description": description,
        }
        put(self.path(address) / "mdev_supported_types/nvidia-222", files)

    def set_vfs(self, address, count, files=()):
        folder = self.path(address).resolve()
        for each in folder.glob("virtfn*"):
            self.remove(each.readlink().name)
            each.unlink()
        ids = [(folder / name).read_text()[2:].strip() for name in ("vendor", "device", "class")]
        above = folder.parent.relative_to(self.root.resolve() / "devices")
        for number in range(count):
            own = f"{address[:-4]}{1 + number // 8:02x}.{number % 8}"
            virtual = self.add(own, ids, group=next(self._groups), above=above, files=files)
            link(virtual / "physfn", folder)
            link(folder / f"virtfn{number}", virtual)
        put(folder, {"sriov_numvfs": count})

    def open(self, node):
        """Returns what closes it."""
        put(self.folder, {"proc/42/comm": "job"})
        (handle := self.folder / "proc/42/fd/3").parent.mkdir(exist_ok=True)
        handle.symlink_to(node)
        return handle.unlink

    def driver(self, address):
        path = self.path(address) / "driver"
        return path.readlink().name if path.is_symlink() else None

    def configure(self, *devices, **more):
        self.device_file.write_text(yaml.safe_dump({"devices": list(devices), **more}))

    def survey(self, *, ask_vendors=False):
        given = settings.load(self.device_file) if self.device_file.exists() else settings.Settings()
        return discovery.survey(discovery.Machine(self.root, given, ask_vendors))

    def devices(self, **more):
        return {device.function.address: device for device in self.survey(**more).devices}

    def mdevs(self):
        return [each.name for each in self.root.glob("bus/mdev/devices/*")]

    def boot(self):
        put(self.folder, {"proc/sys/kernel/random/boot_id": uuid4()})
        for uuid in self.mdevs():
            self._remove_mdev(uuid)
        for each in list(self.root.glob("bus/pci/devices/*/sriov_numvfs")):
            self.set_vfs(each.parent.name, 0)
        for folder in self.root.glob("bus/pci/devices/*"):
            put(folder, {"driver_override": "(null)"})
            self._bind(folder.name, self._own_drivers.get(folder.name))

    def store(self, path, text):
        """In place of accel_agent.host.kernel._store. The rig checks the same steps on a real kernel."""
        value, folder = text.strip(), Path(path).parent
        self.writes.append((path.name, value))
        if not path.exists():
            raise OSError(errno.ENOENT, "No such file or directory")
        if path.name == "unbind":  # The link goes before the kernel waits for the driver.
            self._bind(value, None)
        if refusal := self.refusals.get((path.name, value)):
            refusal()
        match path.name:
            case "unbind":
                pass
            case "bind":
                self._bind(value, folder.name)
            case "drivers_probe":
                self._bind(value, (self.path(value) / "driver_override").read_text().strip())
            case "sriov_numvfs":
                self.set_vfs(folder.name, int(value))
            case "create":
                link(self.root / "bus/mdev/devices" / value, folder / "devices" / value)
                put(folder, {f"devices/{value}/remove": "", "available_instances": _room(folder) - 1})
            case "remove":
                self._remove_mdev(folder.name)
            case "reset":
                self.resets.append((folder.name, self.driver(folder.name)))
            case _:
                path.write_text(text)

    def _bind(self, address, driver):
        (self.path(address) / "driver").unlink(missing_ok=True)
        if driver:
            link(self.path(address) / "driver", folder := self.root / "bus/pci/drivers" / driver)
            put(folder, {"bind": "", "unbind": ""})

    def _remove_mdev(self, uuid):
        folder = (path := self.root / "bus/mdev/devices" / uuid).resolve()
        path.unlink()
        shutil.rmtree(folder)
        put(folder.parents[1], {"available_instances": _room(folder.parents[1]) + 1})


def _room(mdev_type):
    return int((mdev_type / "available_instances").read_text())
