"""Made-up callbacks in the shape of ironic-python-agent's, for a server with a given number."""

import base64
import random

GIB = 2**30


def mac(number, nic=0):
    return f"0c:42:{number >> 16:02x}:{number >> 8 & 255:02x}:{number & 255:02x}:{nic:02x}"


def lldp(port, switch="02:00:00:00:00:01", name="leaf1"):
    return [
        [1, "04" + switch.replace(":", "")],
        [2, "05" + port.encode().hex()],
        [3, "0078"],
        [5, name.encode().hex()],
        [127, "0080c2010064"],
        [127, "0080c2030064" + "04" + b"prod".hex()],
        [127, "00120f042400"],
        [0, ""],
    ]


def nic(name, address, **more):
    return {
        "name": name,
        "mac_address": address,
        "ipv4_address": None,
        "ipv6_address": None,
        "has_carrier": True,
        "lldp": None,
        "vendor": "0x15b3",
        "product": "0x1021",
        "client_id": None,
        "biosdevname": None,
        "speed_mbps": 25000,
        "pci_address": "0000:11:00.0",
        "driver": "mlx5_core",
    } | more


def disk(name, gib, serial, **more):
    blank = dict.fromkeys(("wwn", "wwn_with_extension", "wwn_vendor_extension", "hctl", "by_path", "vendor"))
    return (
        blank
        | {
            "name": f"/dev/{name}",
            "model": "Fast Disk",
            "size": gib * GIB,
            "rotational": False,
            "serial": serial,
        }
        | more
    )


def pci(bus, vendor, product, class_code):
    ids = {"vendor_id": vendor, "product_id": product, "class": class_code}
    return ids | {"revision": "a1", "bus": f"0000:{bus:02x}:00.0", "numa_node_id": str(bus >> 7)}


def report(number, *, nics=2, disks=2, gpus=2, **inventory):
    interfaces = [nic(f"eth{n}", mac(number, n)) for n in range(nics)]
    interfaces[0]["ipv4_address"] = f"10.1.{number >> 8 & 255}.{number & 255}"
    drives = [disk(f"nvme{n}n1", 480 * (n + 1), f"D{number}-{n}") for n in range(disks)]
    return {
        "inventory": {
            "interfaces": interfaces,
            "cpu": {
                "model_name": "Xeon",
                "frequency": "3000",
                "count": 64,
                "socket_count": 2,
                "architecture": "x86_64",
                "flags": ["pse", "sse4_2", "aes", "avx2", "vmx", "pdpe1gb"],
            },
            "disks": drives,
            "memory": {"total": 250 * GIB, "physical_mb": 256 * 1024},
            "bmc_address": f"10.2.{number >> 8 & 255}.{number & 255}",
            "bmc_v6address": "::/0",
            "system_vendor": {
                "manufacturer": "Acme",
                "product_name": "G8",
                "serial_number": f"SN-{number}",
                "firmware": {"vendor": "Acme", "version": "1.0", "build_date": "01/01/2025"},
            },
            "boot": {"current_boot_mode": "uefi", "pxe_interface": mac(number)},
            "hostname": "localhost",
        }
        | inventory,
        "root_disk": drives[0] if drives else None,
        "boot_interface": "01-" + mac(number).replace(":", "-"),
        "pci_devices": [
            pci(1, "1a03", "2000", "030000"),
            *(pci(16 + 32 * n, "10de", "2330", "030200") for n in range(gpus)),
        ],
        "dmi": {
            "memory": {
                "devices": [
                    {"Locator": f"A{n}", "Size": "64 GB", "Serial Number": f"M{number}-{n}"} for n in range(4)
                ]
            }
        },
        "lldp_raw": {each["name"]: lldp(f"swp{number}/{n}") for n, each in enumerate(interfaces)},
        "error": None,
    }


def large_report(number):
    """About 280 kB: 6 NICs, 8 disks, 200 PCI devices, NUMA, LLDP, 1,200 rows of extra hardware, and logs."""
    body, chance = report(number, nics=6, disks=8, gpus=8), random.Random(number)
    body["pci_devices"] += [pci(n, "8086", f"{0x3200 + n % 40:04x}", "088000") for n in range(191)]
    body["numa_topology"] = {
        "ram": [{"numa_node": n, "size_kb": 128 * 2**20} for n in range(2)],
        "cpus": [{"cpu": n % 16, "numa_node": n // 16, "thread_siblings": [n, n + 32]} for n in range(32)],
        "nics": [{"name": f"eth{n}", "numa_node": n // 3} for n in range(6)],
    }
    body["data"] = [
        [
            ("cpu", "disk", "network", "ipmi")[n % 4],
            f"item_{n // 60}",
            f"key_{n}",
            str(chance.randrange(10**6)),
        ]
        for n in range(1200)
    ]
    body["logs"] = base64.b64encode(chance.randbytes(145_000)).decode()  # As hard to compress as a tar.gz.
    return body
