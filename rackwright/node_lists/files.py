"""Reading a list of machines from a file of any of the formats."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inventory_api.signals import mac_address
from rackwright.node_lists import sheets
from rackwright.node_lists.columns import Reading, as_text, node_from
from rackwright.node_lists.sheets import Cells
from rackwright_common.errors import Invalid
from rackwright_common.text_files import read_yaml

_LARGEST = 16 * 2**20
_AS_IN_THE_API = (
    *("driver_info", "properties", "extra", "ports", "inspect_interface", "conductor_group", "shard"),
    *("instance_info", "network_data", "chassis_uuid", "parent_node", "lessee", "maintenance"),
)


def read(path: Path, reading: Reading) -> tuple[list[dict[str, Any]], list[str]]:
    """The entries, and what is wrong with the rows that gave none."""
    entries, problems = [], []
    try:
        for place, cells in _rows(path, reading):
            try:
                entries.append({"place": place[-255:], "node": _node(cells, reading)})
            except Invalid as error:
                problems.append(f"{place}: {error.message}")
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    if not entries and not problems:
        raise Invalid(f"{path.name} lists no machine.")
    return entries, problems


def _rows(path: Path, reading: Reading) -> Iterator[tuple[str, Cells]]:
    """The content decides, since files get renamed."""
    if path.stat().st_size > _LARGEST:
        raise Invalid(f"{path.name} is larger than {_LARGEST} bytes.")
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise Invalid(
            f"{path.name} is an old or encrypted Excel file. Save it as xlsx or CSV, with no password."
        )
    if start.startswith(b"PK\x03\x04"):
        return sheets.from_xlsx(path, reading)
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if path.suffix.lower() in (".yaml", ".yml", ".json") or text.startswith(
        (b"{", b"[", b"---", b"- ", b"nodes:")
    ):
        return _documents(path)
    return sheets.from_csv(path, reading)


def _documents(path: Path) -> Iterator[tuple[str, Cells]]:
    """A list of machines, or an object with one under `nodes`, or an object from names to machines."""
    listed = read_yaml(path) or []
    if isinstance(listed, dict):
        listed = next(
            (listed[key] for key in ("nodes", "machines", "servers", "hosts") if key in listed), listed
        )
    if isinstance(listed, dict):
        listed = [
            {"name": name, **machine} if isinstance(machine, dict) else None
            for name, machine in listed.items()
        ]
    for number, machine in enumerate(listed if isinstance(listed, list) else [None], 1):
        if not isinstance(machine, dict):
            raise Invalid(f"{path.name}, entry {number}: this must be an object with a machine's fields.")
        yield f"{path.name}, entry {number}", list(_flattened(machine))


def _flattened(machine: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for key, value in machine.items():
        if key in ("nics", "interfaces", "ports") and isinstance(value, list):
            yield "ports", [_port(each, whole=key == "ports") for each in value]
        elif isinstance(value, dict) and key not in _AS_IN_THE_API:
            yield from ((f"{key} {inner}", item) for inner, item in value.items())
        else:
            yield key, value


def _port(given: Any, *, whole: bool) -> dict[str, Any]:
    if isinstance(given, dict) and whole and "address" in given:
        return given
    text = as_text(
        next((given[key] for key in ("mac", "mac_address", "address") if key in given), "")
        if isinstance(given, dict)
        else given
    )
    return {"address": mac_address(text) or text}


def _node(cells: Cells, reading: Reading) -> dict[str, Any]:
    """What a document already has in the API's own shape passes through."""
    shaped = {
        key: value
        for key, value in cells
        if key.endswith("_interface")
        or (key in _AS_IN_THE_API and (isinstance(value, dict | list) or key not in ("ports", "extra")))
    }
    node = node_from(((key, value) for key, value in cells if key not in shaped), reading)
    for key, value in shaped.items():
        if isinstance(value, dict) and key in node:
            node[key] |= value
        elif key == "ports" and isinstance(value, list):
            node[key] = [*node.get(key, ()), *value]
        elif value not in (None, ""):
            node[key] = value
    return node
