"""Seeded fleets and requests, put to Nova's own filter and weigher classes and to ours."""

import json
import random
import uuid
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from rackwright_common.db import schema
from rackwright_common.runtime import Runtime
from scheduler import aggregates, hosts
from scheduler.deciding.decider import Decider
from scheduler.deciding.filtering import Sieve
from scheduler.deciding.weighing import Ranking
from scheduler.decisions import Request
from scheduler.ledger import groups, inventories
from scheduler.ledger.consumers import Consumer
from scheduler.ledger.entries import Entries
from scheduler.ledger.inventories import Inventory
from scheduler.plugins import enabled
from scheduler.tables import hosts as host_table
from tests.harness.commands import peer, run
from tests.harness.site import load_config

pytestmark = pytest.mark.real
CLASSIC = (
    "Core",
    "Ram",
    "Disk",
    "AggregateCore",
    "AggregateRam",
    "AggregateDisk",
    "AvailabilityZone",
    "Retry",
)
FILTERS = sorted(enabled.FILTERS.all().keys() - {f"{name}Filter" for name in CLASSIC})
WEIGHERS = enabled._NOVA_WEIGHERS
IMAGES = [str(uuid.UUID(int=number)) for number in (1, 2)]
METADATA = {
    "ssd": ["true", "false", "true, nvme"],
    "speed": ["10", "25, 100"],
    "filter_tenant_id": ["red", "red, blue"],
    "filter_tenant_id_2": ["green"],
    "instance_type": ["small", "small, large"],
    "os_distro": ["debian", "fedora, debian"],
    "hw_architecture": ["aarch64"],
    "max_io_ops_per_host": ["1", "3", "2.5"],
    "max_instances_per_host": ["2", "9", "lots"],
    **{f"{name}_weight_multiplier": ["2.5", "-1", "0", "heavy"] for name in WEIGHERS.values()},
}
SPECS = {
    "capabilities:cpu_info:features": ["<in> aes", "<all-in> aes avx2", "<in> sve"],
    "capabilities:cpu_info:topology:sockets": ["== 2", "!= 2", "<= 1", "= 2", "2"],
    "capabilities:cpu_info:model:more": ["x"],
    "capabilities:hypervisor_type": [
        "s== QEMU",
        "s!= QEMU",
        "<or> lease <or> xen",
        "s< a",
        "s>= lease",
        "s> QEMU",
        "s<= QEMU",
    ],
    "capabilities:free_ram_mb": [">= 20000"],
    "capabilities:boot_mode": ["uefi"],
    "boot_mode": ["<or> uefi"],
    "vcpus_total": [">= 32"],
    "ssd": ["true", "<in> nv"],
    "aggregate_instance_extra_specs:speed": [">= 25", "== 10", "<or> 10 <or> 100"],
    "hw:cpu_policy": ["shared"],
}
PROPERTIES = {
    "hw_architecture": ["x86_64", "aarch64"],
    "img_hv_type": ["qemu", "kvm"],
    "hw_vm_mode": ["hvm", "exe"],
    "img_hv_requested_version": [">=7.0", ">6.1, <8"],
    "os_distro": ["debian", "fedora"],
}
QUERIES = [
    [">=", "$free_ram_mb", 16000],
    [
        "and",
        ["<", "$num_instances", 3],
        ["or", ["=", "$hypervisor_type", "QEMU"], [">", "$free_disk_mb", 300000]],
    ],
    ["not", ["in", "$host", "h1", "h2", "h3"]],
    ["and", ["not", ["<=", "$vcpus_used", 6]], ["=", "$stats.boot_mode", "uefi"]],
    ["<", 1, "$num_io_ops", "$vcpus_total"],
    ["not", ["=", "$service.disabled", True], ["=", "$cpu_info.arch", "x86_64"]],
]


def some(rng, table, chance):
    return {key: rng.choice(values) for key, values in table.items() if rng.random() < chance}


def new_uuid(rng):
    return str(uuid.UUID(int=rng.getrandbits(128)))


def add_host(rng, conn, conf, name, group_rows):
    """Writes it to the ledger, and returns the same facts in Nova's terms."""
    host, entries = hosts.create(conn, name, enabled=rng.random() < 0.9), Entries()
    down, failures, arch = (
        rng.random() < 0.1,
        rng.choice([0, 0, 0, 1, 3]),
        rng.choice(["x86_64", "x86_64", "aarch64"]),
    )
    conn.execute(host_table.update().filter_by(uuid=host.uuid).values(forced_down=down))
    for _ in range(failures):
        hosts.note_build(conn, host.uuid, failed=True, penalty_seconds=600)
    features = rng.sample(["aes", "avx2", "sve"], rng.randint(0, 3))
    reported = {
        "cpu_info": {
            "arch": arch,
            "model": "m",
            "features": features,
            "topology": {"sockets": rng.randint(1, 2)},
        },
        "hypervisor_type": rng.choice(["QEMU", "lease"]),
        "hypervisor_version": rng.choice([0, 6002000, 8001000]),
        "supported_instances": rng.sample(
            [[arch, "qemu", "hvm"], [arch, "kvm", "hvm"], [arch, "lxc", "exe"]], rng.randint(0, 3)
        ),
        "stats": some(rng, {"boot_mode": ["uefi", "bios"]}, 0.6),
    }
    hosts.describe(conn, host.uuid, address := f"10.0.{rng.randrange(3)}.{rng.randrange(255)}", reported)
    sizes = {
        "VCPU": rng.choice([16, 32, 64]),
        "MEMORY_MB": rng.choice([8, 32, 64]) * 1024,
        "DISK_GB": rng.randint(200, 900),
    }
    ratio, taken = rng.choice([1.5, 4.0]), Counter({"VCPU": 2, "MEMORY_MB": 512, "DISK_GB": 5})
    inventories.report(
        conn,
        host.uuid,
        {key: Inventory(n, n, taken[key], ratio if key == "VCPU" else 3) for key, n in sizes.items()},
    )
    consumers = []
    for _ in range(rng.randint(0, 5)):
        group = rng.choice(group_rows).uuid if rng.random() < 0.3 else None
        consumers.append(
            Consumer(
                new_uuid(rng), "p", "u", host_uuid=host.uuid, group_uuid=group, building=rng.random() < 0.4
            )
        )
        taken.update(
            held := {
                "VCPU": rng.randint(1, 4),
                "MEMORY_MB": rng.randint(1, 4096),
                "DISK_GB": rng.randint(1, 90),
            }
        )
        entries.add(consumers[-1], {host.uuid: held}, [host.uuid])
    entries.write(conn)
    joined = rng.sample([row.name for row in aggregates.listing(conn)], rng.randint(0, 3))
    for row in aggregates.listing(conn):
        if row.name in joined:
            aggregates.add_host(conn, conf, row.uuid, name)
    attributes = reported | {
        "host_ip": address,
        "vcpus_total": sizes["VCPU"],
        "vcpus_used": taken["VCPU"],
        "cpu_allocation_ratio": ratio,
        "free_ram_mb": sizes["MEMORY_MB"] - taken["MEMORY_MB"],
        "free_disk_mb": (sizes["DISK_GB"] - taken["DISK_GB"]) * 1024,
        "num_instances": len(consumers),
        "num_io_ops": sum(each.building for each in consumers),
        "failed_builds": failures,
    }
    service = {"disabled": not host.enabled, "forced_down": down}
    instances = {each.uuid: each.group_uuid for each in consumers}
    return {
        "name": name,
        "attributes": attributes,
        "instances": instances,
        "aggregates": joined,
        "service": service,
    }


def random_request(rng, fleet, group_rows):
    servers, group = [each for host in fleet for each in host["instances"]], rng.choice([None, *group_rows])
    hints = {
        "same_host": [rng.sample(servers, 12)],
        "different_host": [rng.sample(servers, 12), [new_uuid(rng)]],
        "query": [[json.dumps(query)] for query in QUERIES],
        "build_near_host_ip": [["10.0.1.7"]],
    }
    hints = some(rng, hints, 0.3)
    if "build_near_host_ip" in hints:
        hints |= some(rng, {"cidr": [["/23"], ["/25"]]}, 0.6)
    members = {
        each: host["name"]
        for host in fleet
        for each, of in host["instances"].items()
        if group and of == group.uuid
    }
    return {
        "project_id": rng.choice(["red", "blue", "green"]),
        "flavor_name": rng.choice(["small", "large", "other"]),
        "image_id": rng.choice(IMAGES),
        "extra_specs": some(rng, SPECS, 0.12),
        "image_properties": some(rng, PROPERTIES, 0.3),
        "hints": hints,
        "group_uuid": group and group.uuid,
        "group": group
        and {
            "policy": group.policy,
            "most": group.max_server_per_host,
            "members": list(members),
            "hosts": list(members.values()),
        },
        "filters": rng.sample(FILTERS, rng.choice([0, 3, 6, len(FILTERS)])),
    }


@pytest.mark.parametrize("seed", range(3))
def test_hosts_and_weights_are_the_same(tmp_path, seed):
    rng, python = random.Random(seed), peer("python", "nova")
    options = {
        "isolated_hosts": ["h1", "h2", "h3"],
        "isolated_images": IMAGES[: min(seed, 1)],
        "restrict_isolated_hosts_to_isolated_images": seed != 2,
        "max_io_ops_per_host": 2,
        "max_instances_per_host": 4,
        **(
            {f"{name}_weight_multiplier": rng.choice([0.5, 1.0, 3.0]) for name in WEIGHERS.values()}
            if seed
            else {}
        ),
    }
    conf = load_config(tmp_path, f"sqlite:///{tmp_path}/db")
    for name, value in {
        **options,
        "enabled_filters": FILTERS,
        "weight_classes": list(WEIGHERS.values()),
    }.items():
        conf.set_override(name, value, group="filter_scheduler")
    metadata = {f"a{number}": some(rng, METADATA, 0.25) for number in range(10)}
    for key, values in METADATA.items():
        rng.choice(list(metadata.values())).setdefault(key, values[0])
    with closing(Runtime(conf)) as runtime:
        schema.upgrade(runtime.db)
        with runtime.db.write() as conn:
            for name, each in metadata.items():
                aggregates.update(conn, conf, aggregates.create(conn, conf, name, None).uuid, each)
            terms = [*((policy, None) for policy in groups.Policy), (groups.Policy.ANTI_AFFINITY, 2)]
            group_rows = [groups.create(conn, f"g{n}", *each, "p", None) for n, each in enumerate(terms)]
            fleet = [add_host(rng, conn, conf, f"h{number}", group_rows) for number in range(80)]
        requests = [random_request(rng, fleet, group_rows) for _ in range(200)]
        case = {"options": options, "aggregates": metadata, "hosts": fleet, "requests": requests}
        case |= {"filters": FILTERS, "weighers": list(WEIGHERS)}
        answers = json.loads(
            run([python, Path(__file__).with_name("nova_oracle.py")], input=json.dumps(case)).stdout
        )
        with runtime.part(Decider).dry_run() as sitting:
            selective = compare(sitting._hosts, runtime.part(enabled.Enabled), requests, answers)
    assert selective.keys() == {*FILTERS, "weighed"} - {"AllHostsFilter"}
    assert selective["weighed"] > 100


def compare(snapshot, plugins, requests, answers):
    """Returns how often each filter kept some hosts and removed others."""
    filters, selective = dict(zip(FILTERS, plugins.filters, strict=True)), Counter()
    names = np.array([tree.name for tree in snapshot.trees])
    for fields, answer in zip(requests, answers, strict=True):
        request = Request.model_validate(fields)
        for name, each in filters.items():
            each.validate(request)
            left = set(names[Sieve(snapshot, request, [each]).narrow().fitting])
            assert left == set(answer["alone"][name]), (name, fields)
            selective.update([name] * (0 < len(left) < len(names)))
        fitting = Sieve(snapshot, request, [filters[name] for name in fields["filters"]]).narrow().fitting
        assert set(names[fitting]) == answer["weights"].keys()
        if fitting.sum() > 1:  # Nova does not weigh a lone survivor.
            ranking = Ranking(snapshot, request, fitting, plugins.weighers)
            assert dict(zip(names[ranking.rows], ranking.total, strict=True)) == pytest.approx(
                answer["weights"], rel=1e-12, abs=1e-9
            )
            selective["weighed"] += 1
    return selective
