"""Turns the extra-hardware collector's rows into `extra`, nested by category, item and key."""

from collections import defaultdict
from typing import Any

from inspector.findings import Findings


def nest_rows(found: Findings) -> None:
    rows, dropped = found.raw.get("data"), 0
    if rows is None:
        return
    items: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for row in rows if isinstance(rows, list) else [rows]:
        try:
            category, item, key, value = row
            if (
                type(value) is str
                and value.isdecimal()
                and len(value) < 19
                and (value[0] != "0" or value == "0")
            ):
                value = int(value)
            items[category, item][str(key)] = value
        except (TypeError, ValueError):
            dropped += 1
    nested: dict[str, dict[str, Any]] = {}
    for (category, item), values in items.items():
        nested.setdefault(str(category), {})[str(item)] = values
    if dropped:
        found.warnings.append(f"Ignored {dropped} malformed rows of extra hardware data.")
    found.plugin_data["extra"] = nested
    del found.plugin_data["data"]


NAME = "extra_hardware"
HOOK = nest_rows
