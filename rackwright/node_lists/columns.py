"""What people call their columns, and making a node of one row."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from inventory_api.signals import ip_address, mac_address, serial_number
from rackwright_common.errors import Invalid

IGNORE = "ignore"
_BMC = r"(bmc|ipmi|i?drac|ilo|imm|xcc|cimc|irmc|i?lom|oob|mgmt|management|pm|power|redfish)+"
# Matched against a heading's letters and digits, in this order.
_MEANINGS = {
    "bmc_mac": rf"{_BMC}mac(addr(ess)?)?",
    "bmc_address": rf"{_BMC}(ip(v[46])?)?(addr(ess)?|host(name)?|url|endpoint)?",
    "bmc_port": rf"{_BMC}(udp)?port",
    "bmc_username": rf"({_BMC})?(user(name|id)?|login)",
    "bmc_password": rf"({_BMC})?(pass(word|wd)?|pwd?)",
    "system_id": r"(redfish|pm)?systemid",
    "verify_ca": r"(redfish)?verifyca",
    "driver": rf"driver|protocol|{_BMC}(type|protocol|driver)",
    "mac": r"((pxe|boot|nic|eth|eno|lan|port|primary|provisioning|host|ethernet)\d*)*"
    r"(macs?|hwaddr)(addr(ess(es)?)?)?((nic|eth)?\d+)?",
    "name": r"(host|node|server|machine|device|system)?name|host|node|server|machine|fqdn",
    "uuid": r"(node)?uuid",
    "serial_number": r"(system|chassis)?serial(number|no|nr)?|sn|servicetag",
    "asset_tag": r"asset(tag|number|no|id)?|inventory(number|no|tag)",
    "room": r"(server|data)?(room|hall)",
    "rack": r"(rack|cabinet)(name|id|number|no)?",
    "resource_class": r"resourceclass",
    "traits": r"traits?",
    "description": r"description|notes?|comments?",
}
FIELDS = (*_MEANINGS, IGNORE)
IDENTIFYING = frozenset({"name", "uuid", "bmc_address", "mac", "serial_number"})
_IN_EXTRA = ("serial_number", "asset_tag", "room", "rack", "bmc_mac")
_SECRET = re.compile(r"pass|pwd|pw$|secret|token|key$|kennwort|contrase|senha|community|credential")
_BLANK = ("", "-", "--", "n/a", "#n/a", "none", "null", "tbd", "?")


@dataclass
class Reading:
    """The user's choices, and what is told back about the file."""

    columns: Mapping[str, str] = field(default_factory=dict)  # From a heading to one of FIELDS.
    driver: str | None = None
    sheets: Sequence[str] = ()  # Empty for all.
    notes: dict[str, None] = field(default_factory=dict)
    headings: dict[str, str] = field(default_factory=dict)  # Those seen, each with where it went.

    def note(self, text: str) -> None:
        self.notes[text] = None

    def meaning(self, heading: str) -> str | None:
        for given, meaning in self.columns.items():
            if plain(given) == plain(heading):
                return meaning
        bare = plain(re.sub(r"\(.*?\)", "", heading))
        found = (
            name
            for text in (plain(heading), bare)
            for name, pattern in _MEANINGS.items()
            if re.fullmatch(pattern, text)
        )
        # "MAC (BMC)" is not a port.
        return "bmc_mac" if re.fullmatch(rf"mac(address)?{_BMC}", plain(heading)) else next(found, None)


def plain(heading: str) -> str:
    return "".join(filter(str.isalnum, heading[:100].lower()))


def node_from(cells: Iterable[tuple[str, object]], reading: Reading) -> dict[str, Any]:
    """`cells` are headings with their values. Raises Invalid."""
    known, macs, extra = dict[str, tuple[str, str]](), list[str](), dict[str, Any]()
    for heading, value in cells:
        meaning, text = reading.meaning(heading), as_text(value)
        key = re.sub(r"\W+", "_", heading.lower()).strip("_")
        if meaning is None and _SECRET.search(plain(heading)):
            reading.note(
                f"'{heading}' looks like a secret and is left out. If it is the BMC's, add --column "
                f"'{heading}=bmc_password'."
            )
            meaning = IGNORE
        reading.headings[heading] = meaning or f"extra.{key}"
        if (
            meaning == IGNORE
            or not text
            or (text.lower() in _BLANK and meaning not in (None, "bmc_password"))
        ):
            continue
        if meaning == "mac":
            macs += _macs(heading, value)
        elif meaning is None:
            extra[key] = value if isinstance(value, dict | list) else text
        elif known.setdefault(meaning, (heading, text))[1] != text:
            raise Invalid(
                f"'{known[meaning][0]}' and '{heading}' both give the {meaning}. Add --column "
                f"'{heading}=ignore'."
            )
    return _node({name: text for name, (_, text) in known.items()}, macs, extra, reading)


def as_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = re.sub("[\u200b\ufeff]", "", "" if value is None else str(value)).strip()
    return re.sub(r'^="(.*)"$', r"\1", text)  # How spreadsheets are kept from taking text for a number.


def _macs(heading: str, value: object) -> list[str]:
    if type(value) in (int, float):  # A spreadsheet took it for a number, and dropped its leading zeros.
        value = as_text(value).zfill(12)
    found = []
    for group in filter(str.strip, re.split(r"[,;/|\n]", as_text(value))):
        for text in [group] if mac_address(group) else group.split():
            if not (mac := mac_address(text)):
                raise Invalid(f"{heading}: {text.strip()[:40]} is not a MAC address.")
            found.append(mac)
    return found


def _node(known: dict[str, str], macs: list[str], extra: dict[str, Any], reading: Reading) -> dict[str, Any]:
    node: dict[str, Any] = {
        key: known[key] for key in ("name", "uuid", "resource_class", "description") if key in known
    }
    extra |= {key: known[key] for key in _IN_EXTRA if key in known}
    if "serial_number" in known and not serial_number(known["serial_number"]):
        reading.note(
            f"The serial number {known['serial_number']} is a placeholder, so it identifies no machine."
        )
    address, driver = known.get("bmc_address", ""), known.get("driver", "").lower() or reading.driver
    if not driver and (
        re.match("(redfish|https?)://", address)
        or "system_id" in known
        or (address and "redfish" in str(reading.headings).lower())
    ):
        driver = "redfish"
    if info := _driver_info("redfish" if driver == "redfish" else "ipmi", address, known):
        node["driver_info"] = info
    parts = {
        "driver": "ipmi" if driver == "ipmitool" else driver,
        "extra": extra,
        "ports": [{"address": mac} for mac in dict.fromkeys(macs)],
        "traits": re.findall(r"[^\s,;]+", known.get("traits", "")),
    }
    return node | {key: value for key, value in parts.items() if value}


def _driver_info(kind: str, address: str, known: Mapping[str, str]) -> dict[str, str]:
    port = known.get("bmc_port")
    if (
        kind == "ipmi"
        and not ip_address(address)
        and (split := re.fullmatch(r"(?:\w+://)?(\[.*\]|[^:/]+)(?::(\d+))?/?", address))
    ):
        address, port = split[1], split[2] or port
    values = {
        "address": address,
        "username": known.get("bmc_username"),
        "password": known.get("bmc_password"),
    }
    if kind == "ipmi":
        values["port"] = port
    else:
        base, _, system = address.replace("redfish://", "https://").partition("/redfish/v1/Systems/")
        base = f"[{base}]" if ":" in (ip_address(base) or "") and "[" not in base else base.rstrip("/")
        values["address"] = f"{base}:{port}" if base and port else base
        values["system_id"] = f"/redfish/v1/Systems/{system}" if system else known.get("system_id")
        values["verify_ca"] = known.get("verify_ca")
    return {f"{kind}_{key}": value for key, value in values.items() if value}
