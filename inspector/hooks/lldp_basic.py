"""Stores what each interface's switch says of itself, where both clients look for it."""

from inspector.findings import Findings


def store_neighbours(found: Findings) -> None:
    parsed = {found.report.nics[mac].name: neighbour for mac, neighbour in found.neighbours.items()}
    if parsed:
        found.plugin_data["parsed_lldp"] = parsed
    listed = found.plugin_data.get("all_interfaces")
    for name, neighbour in parsed.items():
        if isinstance(listed, dict) and isinstance(listed.get(name), dict):
            listed[name]["lldp_processed"] = neighbour


NAME = "lldp_basic"
HOOK = store_neighbours
