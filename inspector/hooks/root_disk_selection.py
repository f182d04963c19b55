"""Sets local_gb from the root disk: by the node's hints, the ramdisk's choice, or the smallest of 4 GiB."""

from typing import Any
from urllib.parse import unquote

from inspector.findings import Findings, InspectionFailed
from inspector.report import Disk

_GIB = 2**30


def choose_root_disk(found: Findings) -> None:
    if found.report.inventory and "disks" not in found.raw["inventory"] and not found.report.root_disk:
        return
    disks, chosen = found.report.disks, found.report.root_disk
    if hints := found.node["properties"].get("root_device"):
        # Every path to a LUN counts here, since a hint may name any of them.
        chosen = next((disk for disk in found.inventory.disks if disk.size and _fits(disk, hints)), None)
        if chosen is None:
            seen = ", ".join(
                f"{disk.name} ({disk.size // _GIB} GiB, serial {disk.serial or '-'})" for disk in disks[:20]
            )
            raise InspectionFailed(
                f"No disk fits the root_device hints {hints}. The machine has: {seen or 'none'}."
            )
    elif chosen is None or not chosen.size:
        chosen = min(
            (disk for disk in disks if disk.size >= 4 * _GIB), key=lambda disk: disk.size, default=None
        )
    if chosen and chosen is not found.report.root_disk:
        found.plugin_data["root_disk"] = chosen.model_dump(exclude_unset=True)
    local_gb = max(
        0, (chosen.size // _GIB if chosen else 0) - found.conf.processing.disk_partitioning_spacing
    )
    found.properties["local_gb"] = found.plugin_data["local_gb"] = local_gb


def _fits(disk: Disk, hints: object) -> bool:
    if not isinstance(hints, dict) or not hints.keys() <= Disk.model_fields.keys():
        raise InspectionFailed(
            f"properties.root_device must be an object with keys among {', '.join(Disk.model_fields)}."
        )
    return all(_matches(name, getattr(disk, name), str(hint).strip()) for name, hint in hints.items())


def _matches(name: str, value: Any, hint: str) -> bool:
    from oslo_utils import specs_matcher, strutils

    try:
        if name == "rotational":
            return value is strutils.bool_from_string(hint, strict=True)
        if name == "size":
            return bool(
                specs_matcher.match(str(value // _GIB), hint if hint[:1] in "=<>!" else f"== {float(hint)}")
            )
    except (ValueError, TypeError):
        raise InspectionFailed(f"properties.root_device.{name}: {hint} is not a usable hint.") from None
    # The matcher splits at spaces, which models have.
    operator, _, rest = hint.lower().partition(" ")
    if operator not in specs_matcher.op_methods:
        return bool(value.lower() == unquote(hint).lower())
    operands = [unquote(part).strip().replace(" ", "%20") for part in rest.split(operator)]
    spec = " ".join(f"{operator} {operand}" for operand in operands)
    try:
        return bool(value and specs_matcher.match(value.lower().replace(" ", "%20"), spec))
    except (ValueError, TypeError, SyntaxError):
        raise InspectionFailed(f"properties.root_device.{name}: {hint} is not a usable hint.") from None


NAME = "root_disk_selection"
HOOK = choose_root_disk
