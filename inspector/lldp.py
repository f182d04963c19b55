"""Decoding the LLDP frame that each interface heard (IEEE 802.1AB). The names are ironic-inspector's."""

import ipaddress
from collections.abc import Callable, Mapping
from typing import Any

from inspector.report import Report

Neighbour = dict[str, Any]
_MOST_TLVS = 4200
_CHASSIS_MAC, _CHASSIS_ADDRESS, _PORT_MAC, _PORT_ADDRESS = 4, 5, 3, 4
_CAPABILITIES = (
    "Other",
    "Repeater",
    "Bridge",
    "WLAN",
    "Router",
    "Telephone",
    "DOCSIS cable device",
    "Station only",
)
_IEEE_802_1, _IEEE_802_3 = b"\x00\x80\xc2", b"\x00\x12\x0f"


def neighbours(report: Report, raw: Mapping[str, Any], warnings: list[str]) -> dict[str, Neighbour]:
    """By MAC. A TLV that cannot be read is dropped."""
    collected = raw.get("lldp_raw") or {}
    if not isinstance(collected, dict):
        warnings.append("Ignored the malformed field lldp_raw.")
        collected = {}
    found = {}
    for mac, nic in report.nics.items():
        tlvs, neighbour = collected.get(nic.name) or nic.lldp or [], Neighbour()
        for tlv in tlvs[:_MOST_TLVS] if isinstance(tlvs, list) else [tlvs]:
            try:
                kind, text = tlv
                if decode := _DECODERS.get(int(kind)):
                    decode(bytes.fromhex(text), neighbour)
            except (ValueError, TypeError, IndexError):
                warnings.append(f"Dropped a malformed LLDP TLV of {nic.name}.")
        if neighbour:
            found[mac] = neighbour
    return found


def _text(value: bytes) -> str:
    return value.decode().replace("\0", "")[:255]


def _address(value: bytes) -> str:
    """After its address family: 1 is IPv4, 2 IPv6 and 6 a MAC."""
    return value[1:].hex(":") if value[0] == 6 else str(ipaddress.ip_address(value[1:]))


def _identifier(key: str, mac_subtype: int, address_subtype: int) -> Callable[[bytes, Neighbour], None]:
    def decode(value: bytes, into: Neighbour) -> None:
        subtype, rest = value[0], value[1:256]
        if not rest or (subtype == mac_subtype and len(rest) != 6):
            raise ValueError
        if subtype == mac_subtype:
            into[key] = rest.hex(":")
        else:
            into[key] = _address(rest) if subtype == address_subtype else _text(rest)

    return decode


def _capabilities(value: bytes, into: Neighbour) -> None:
    for key, bits in (("switch_capabilities_support", value[1]), ("switch_capabilities_enabled", value[3])):
        into[key] = [name for bit, name in enumerate(_CAPABILITIES) if bits >> bit & 1]


def _management(value: bytes, into: Neighbour) -> None:
    address = _address(value[1 : 1 + value[0]])
    into.setdefault("switch_mgmt_addresses", []).append(address)


def _organisation(value: bytes, into: Neighbour) -> None:
    kind, rest = (value[:3], value[3]), value[4:]
    if kind == (_IEEE_802_1, 1):
        into["switch_port_untagged_vlan_id"] = rest[0] << 8 | rest[1]
    elif kind == (_IEEE_802_1, 3):
        vlan = {"id": rest[0] << 8 | rest[1], "name": _text(rest[3 : 3 + rest[2]])}
        into.setdefault("switch_port_vlans", []).append(vlan)
    elif kind == (_IEEE_802_1, 6):
        into["switch_port_management_vlan_id"] = rest[0] << 8 | rest[1]
    elif kind == (_IEEE_802_3, 1):
        into["switch_port_autonegotiation_support"] = bool(rest[0] & 1)
        into["switch_port_autonegotiation_enabled"] = bool(rest[0] & 2)
    elif kind in ((_IEEE_802_3, 3), (_IEEE_802_1, 7)):
        into["switch_port_link_aggregation_support"] = bool(rest[0] & 1)
        into["switch_port_link_aggregation_enabled"] = bool(rest[0] & 2)
        into["switch_port_link_aggregation_id"] = int.from_bytes(rest[1:5])
    elif kind == (_IEEE_802_3, 4):
        into["switch_port_mtu"] = rest[0] << 8 | rest[1]


_DECODERS: dict[int, Callable[[bytes, Neighbour], None]] = {
    1: _identifier("switch_chassis_id", _CHASSIS_MAC, _CHASSIS_ADDRESS),
    2: _identifier("switch_port_id", _PORT_MAC, _PORT_ADDRESS),
    4: lambda value, into: into.update(switch_port_description=_text(value)),
    5: lambda value, into: into.update(switch_system_name=_text(value)),
    6: lambda value, into: into.update(switch_system_description=_text(value)),
    7: _capabilities,
    8: _management,
    127: _organisation,
}
