"""A host's device file: which devices the agent may change, and what it should make of them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accel_agent.pci import functions
from accel_agent.pci.model import PciFunction
from rackwright_common.errors import SetupError, did_you_mean
from rackwright_common.text_files import read_yaml

DEVICE_CLASSES = ("PGPU", "VGPU", "FPGA", "PCI_DEVICE")
TYPES = ("GPU", "FPGA", "AICHIP", "QAT", "NIC", "SSD", "MDEV", "PCI", "NVME")
CUSTOM = r"CUSTOM_[A-Z0-9_]{1,248}"
MAX_UNITS = 1024  # On one host.
# Those that need a reset or a repair. The others are mostly an application's own fault.
FATAL_XIDS = frozenset([48, 62, 64, 74, 79, 95, 119, 120, 140, 143])


@dataclass(frozen=True)
class Rule:
    """It is for the functions that have its address and its ids, as far as it gives them."""

    address: str | None = None
    id: str | None = None
    ignore: bool = False
    type: str | None = None
    resource_class: str | None = None
    traits: frozenset[str] = frozenset()
    physical_network: str | None = None
    passthrough: bool = False
    reset: bool = False
    program: bool = False
    vfs: int | None = None
    vgpu_type: str | None = None
    vgpus: int | None = None

    def covers(self, function: PciFunction) -> bool:
        return self.address in (None, function.address) and self.id in (None, function.ids)

    def __str__(self) -> str:
        return " at ".join(filter(None, (self.id, self.address)))


UNLISTED = Rule()


@dataclass(frozen=True)
class Settings:
    devices: tuple[Rule, ...] = ()  # The most exact first.
    topology: Path | None = None
    fatal_xids: frozenset[int] = FATAL_XIDS
    probe_timeout: float = 20
    action_timeout: float = 60

    def rule_for(self, function: PciFunction) -> Rule:
        return next((rule for rule in self.devices if rule.covers(function)), UNLISTED)


def load(path: Path, folder: Path | None = None) -> Settings:
    """Other paths are relative to `folder`, which is the file's own by default."""
    document = read_yaml(path)
    given = _fields({} if document is None else document, _SETTINGS, f"{path}: ")
    rules = [_rule(each, f"{path}: devices.{n}") for n, each in enumerate(given.pop("devices", ()))]
    for number, rule in enumerate(rules):
        if (rule.address, rule.id) in ((earlier.address, earlier.id) for earlier in rules[:number]):
            raise SetupError(f"{path}: devices.{number} is the second entry for {rule}. Merge them.")
    if "topology" in given:
        given["topology"] = (folder or path.parent) / given["topology"]
    return Settings(tuple(sorted(rules, key=lambda rule: (not rule.address, not rule.id))), **given)


def _rule(entry: object, where: str) -> Rule:
    rule = Rule(**_fields(entry, _RULE, f"{where}."))
    if not (rule.address or rule.id):
        raise SetupError(f"{where} needs an address, an id or both.")
    if rule.vgpus and not rule.vgpu_type:
        raise SetupError(f"{where}.vgpus needs a vgpu_type.")
    return rule


def _fields(entry: object, readers: Mapping[str, Callable[[Any], object]], where: str) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise SetupError(f"{where.rstrip('.: ')} must hold keys such as {', '.join(list(readers)[:2])}.")
    found = {}
    for key, value in entry.items():
        if key not in readers:
            raise SetupError(f"{where}{key[:80]} is not a known key.{did_you_mean(key, readers)}")
        try:
            if value is not None:
                found[key] = readers[key](value)
        except ValueError as error:
            raise SetupError(f"{where}{key} must be {error}.") from None
    return found


def _text(pattern: str, what: str, tidy: Callable[[str], str] = str) -> Callable[[Any], str]:
    def read(value: object) -> str:
        if type(value) not in (str, int) or not re.fullmatch(pattern, text := tidy(str(value).strip())):
            raise ValueError(what)
        return text

    return read


def _number(least: int, most: int) -> Callable[[Any], int]:
    def read(value: object) -> int:
        if not re.fullmatch("[0-9]{1,9}", text := str(value).strip()) or not least <= int(text) <= most:
            raise ValueError(f"a whole number from {least} to {most}")
        return int(text)

    return read


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _list(value: object) -> list[Any]:
    if not isinstance(value, list) or len(value) > MAX_UNITS:
        raise ValueError(f"a list of at most {MAX_UNITS}")
    return value


_trait = _text(CUSTOM, "a list of names of the form CUSTOM_UPPER_CASE")
_SETTINGS: dict[str, Callable[[Any], object]] = {
    "devices": _list,
    "topology": _text("[^\0]+", "the path of an hwloc or NCCL file"),
    "fatal_xids": lambda value: frozenset(map(_number(1, 999), _list(value))),
    "probe_timeout": _number(1, 600),
    "action_timeout": _number(1, 3600),
}
_RULE: dict[str, Callable[[Any], object]] = {
    "address": _text(
        functions.ADDRESS, "a PCI address, such as 0000:3b:00.0", lambda text: functions.spelled(text) or ""
    ),
    "id": _text("[0-9a-f]{4}:[0-9a-f]{4}", "a vendor and a product id, such as 10de:2330", str.lower),
    "type": _text("|".join(TYPES), f"one of {', '.join(TYPES)}", str.upper),
    "resource_class": _text("|".join([*DEVICE_CLASSES, CUSTOM]), f"{', '.join(DEVICE_CLASSES)} or CUSTOM_*"),
    "traits": lambda value: frozenset(map(_trait, _list(value))),
    "physical_network": _text(
        "[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", "a name of ASCII letters, digits, _, . and -"
    ),
    "vfs": _number(0, MAX_UNITS),
    "vgpu_type": _text(r"\w[\w .()+-]{0,99}", "the id or name of a type, such as nvidia-222"),
    "vgpus": _number(1, MAX_UNITS),
    **dict.fromkeys(("ignore", "passthrough", "reset", "program"), _flag),
}
