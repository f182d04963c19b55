"""Sums up each NUMA node's memory, CPUs and NICs in the property numa_nodes."""

from collections import defaultdict
from typing import Any

from inspector.findings import Findings
from inspector.report import clean

_MOST_NODES = 1024


def describe_numa(found: Findings) -> None:
    topology = found.raw.get("numa_topology")
    if not topology:
        return
    nodes: dict[int, dict[str, Any]] = defaultdict(lambda: {"memory_mb": 0, "cpus": 0, "nics": []})
    try:
        for bank in topology.get("ram") or ():
            nodes[int(bank["numa_node"])]["memory_mb"] += int(bank["size_kb"]) // 1024
        for core in topology.get("cpus") or ():
            nodes[int(core["numa_node"])]["cpus"] += len(core["thread_siblings"])
        for nic in (topology.get("nics") or [])[:_MOST_NODES]:
            nodes[int(nic["numa_node"])]["nics"].append(clean(nic["name"]))
    except (AttributeError, KeyError, TypeError, ValueError):
        found.warnings.append("Ignored the malformed field numa_topology.")
        return
    # The kernel gives -1 for a device whose node it does not know.
    found.properties["numa_nodes"] = [
        {"id": number, **nodes[number]} for number in sorted(nodes) if 0 <= number < _MOST_NODES
    ]


NAME = "numa"
HOOK = describe_numa
