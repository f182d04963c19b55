"""The drive from which cloud-init learns a guest's name, key, address and user data."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from rackwright_common import config_drives


def image_of(workload: Mapping[str, Any]) -> bytes:
    return config_drives.image_of(_files(workload))


def _files(workload: Mapping[str, Any]) -> dict[str, bytes]:
    guest = workload["guest"]
    meta_data = {
        **{key: workload[key] for key in ("uuid", "name", "project_id")},
        "hostname": config_drives.hostname(workload["name"]) or f"server-{workload['uuid'][:8]}",
        "availability_zone": workload["zone"],
        "launch_index": 0,
        "meta": workload["metadata"],
        "public_keys": {guest["key_name"]: guest["public_key"]} if guest["public_key"] else {},
    }
    files = {
        "meta_data.json": json.dumps(meta_data).encode(),
        "network_data.json": json.dumps(_network(guest["nic"])).encode(),
    }
    return files | ({"user_data": base64.b64decode(guest["user_data"])} if guest["user_data"] else {})


def _network(nic: Mapping[str, Any] | None) -> dict[str, Any]:
    if nic is None:
        return {"links": [], "networks": [], "services": []}
    network: dict[str, Any] = {"id": "network0", "link": "nic0", "type": "ipv4_dhcp"}
    terms = nic["network"] or {}
    if address := nic["address"]:
        kind, anywhere = ("ipv6", "::") if ":" in address else ("ipv4", "0.0.0.0")
        routes = (
            [{"network": anywhere, "netmask": anywhere, "gateway": terms["gateway"]}]
            if terms["gateway"]
            else []
        )
        network |= {"type": kind, "ip_address": address, "netmask": terms["netmask"], "routes": routes}
    return {
        "links": [{"id": "nic0", "type": "phy", "ethernet_mac_address": nic["mac"]}],
        "networks": [network],
        "services": [{"type": "dns", "address": each} for each in terms.get("dns_servers", ())],
    }
