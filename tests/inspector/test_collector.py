import os

from inspector.host import collector
from rackwright.simulator import hardware
from rackwright_common.host import sysfs


def add(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(str(content))


def test_only_the_machines_own_parts_are_counted_and_each_once(tmp_path):
    root = hardware.write(tmp_path, hardware.L4_SERVER, 1)
    add(root / "class/net/bond0", address="52:54:00:00:00:99")
    add(root / "class/net/eth1", address="52:54:00:00:00:99")
    add(root / "class/net/eth1/bonding_slave", perm_hwaddr=hardware.mac(1, 1))
    add(root / "devices/system/cpu/cpu31", online=0)
    add(root / "block/loop0", size=100)
    for name, terms in {
        "sda": {"size": 8},
        "sdb": {"size": 8},
        "sdc": {"size": 0},
        "sr0": {"size": 8, "removable": 1},
    }.items():
        add(root / "block" / name, **terms)
        add(root / "block" / name / "device", wwid="one LUN" if name in ("sda", "sdb") else name)
    inventory = collector.collect(root, "h")["inventory"]
    assert [nic["mac_address"] for nic in inventory["interfaces"]] == [hardware.mac(1, 0), hardware.mac(1, 1)]
    assert [(disk["name"], disk["size"]) for disk in inventory["disks"]] == [
        ("/dev/nvme0n1", 1920 * 2**30),
        ("/dev/sda", 4096),
    ]
    assert (inventory["cpu"]["count"], inventory["cpu"]["socket_count"]) == (31, 2)
    assert inventory["memory"]["total"] == 256 * 2**30


def test_this_machine_agrees_with_its_own_kernel():
    inventory = collector.collect(sysfs.REAL, "h")["inventory"]
    assert inventory["cpu"]["count"] >= len(os.sched_getaffinity(0)) > 0
    assert inventory["cpu"]["architecture"] == os.uname().machine
    assert inventory["memory"]["total"] > 0
