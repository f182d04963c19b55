"""A node's config drive, in the forms that Ironic takes: its parts, a packed ISO, or the URL of one."""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Mapping
from typing import Any

from rackwright_common import config_drives
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, TooLarge

_OBJECTS = ("meta_data", "network_data", "vendor_data")
_MOST_SENT, _MOST_ON_DISK = 8 * 2**20, 64 * 2**20
_FOR_CLOUD_INIT = "cloud-init"


def checked(drive: object) -> str | dict[str, Any] | None:
    if not drive:
        return None
    if len(json.dumps(drive)) > _MOST_SENT:
        raise TooLarge(f"configdrive: this is larger than {_MOST_SENT >> 20} MiB. Give its URL instead.")
    if isinstance(drive, dict):
        return _parts(drive)
    if not isinstance(drive, str):
        raise Invalid("configdrive: this must be an object, a URL, or a gzipped ISO in base64.")
    if not re.fullmatch(r"https?://[!-~]+", drive):
        _check_packed(drive)
    return drive


def check_joinable(drive: str | Mapping[str, Any] | None) -> None:
    if isinstance(drive, str):
        raise Invalid("configdrive: to join, give its parts as an object, since the agent is added to them.")
    if drive and _FOR_CLOUD_INIT in drive.get("vendor_data", {}):
        raise Invalid("configdrive.vendor_data: joining needs the key cloud-init. Put yours in user_data.")


def packed(drive: Mapping[str, Any], node: Row, join_script: str | None) -> str:
    """The script goes in the vendor data, so that the user's own data stays as it was given."""
    name = node.name or f"node-{node.uuid[:8]}"
    own = {"uuid": node.uuid, "name": name, "hostname": config_drives.hostname(name) or "node"}
    documents = {
        "meta_data": own | drive.get("meta_data", {}),
        "network_data": drive.get("network_data") or node.network_data or _dhcp(node.intent.get("boot_mac")),
        "vendor_data": drive.get("vendor_data", {}) | ({_FOR_CLOUD_INIT: join_script} if join_script else {}),
    }
    files = {f"{key}.json": json.dumps(each).encode() for key, each in documents.items() if each}
    if user_data := drive.get("user_data"):
        files["user_data"] = (user_data if isinstance(user_data, str) else json.dumps(user_data)).encode()
    return base64.b64encode(gzip.compress(config_drives.image_of(files))).decode()


def _parts(drive: dict[str, Any]) -> dict[str, Any]:
    if strangers := sorted(drive.keys() - {*_OBJECTS, "user_data"}):
        raise Invalid(f"configdrive: {strangers[0][:80]} is not one of user_data, {', '.join(_OBJECTS)}.")
    parts = {key: value for key, value in drive.items() if value}
    for key in parts.keys() & set(_OBJECTS):
        try:
            parts[key] = json.loads(parts[key]) if isinstance(parts[key], str) else parts[key]
        except (ValueError, RecursionError):
            parts[key] = None
        if not isinstance(parts[key], dict):
            raise Invalid(f"configdrive.{key}: this must be a JSON object.")
    return parts


def _check_packed(text: str) -> None:
    unpacker = zlib.decompressobj(wbits=31)
    try:
        rest, size = base64.b64decode(text), 0
        while size <= _MOST_ON_DISK and not unpacker.eof and (part := unpacker.decompress(rest, 2**20)):
            rest, size = unpacker.unconsumed_tail, size + len(part)
    except (ValueError, zlib.error):
        size = 0
    if size > _MOST_ON_DISK:
        raise TooLarge(f"configdrive: unpacked, this is larger than {_MOST_ON_DISK >> 20} MiB.")
    if not (size and unpacker.eof):
        raise Invalid(
            'configdrive: this is not a whole gzipped ISO in base64. Give user data as {"user_data": "..."}.'
        )


def _dhcp(mac: str | None) -> dict[str, Any]:
    """On the interface that has just reached us. By itself, cloud-init would take the first."""
    link = {"id": "nic0", "type": "phy", "ethernet_mac_address": mac}
    network = {"id": "network0", "link": "nic0", "type": "ipv4_dhcp"}
    return {"links": [link], "networks": [network], "services": []} if mac else {}
