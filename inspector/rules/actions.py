"""What rules can do to a draft. Each function's arguments are those that a rule gives."""

import re
from collections.abc import Callable
from typing import Any

from inspector.draft import Draft
from inspector.findings import InspectionFailed
from inspector.rules import deploys
from inventory_api import capabilities, drivers, nodes
from inventory_api.signals import mac_address
from rackwright_common.errors import Invalid
from rackwright_common.events import Level
from scheduler import vocabulary

_LEVELS: dict[str, Level] = {
    "debug": "info",
    "info": "info",
    "warning": "warning",
    "error": "error",
    "critical": "error",
}


def _holder(document: dict[str, Any], path: Any) -> tuple[dict[str, Any], str]:
    """The object that holds the last key of /a/b or a.b. Those on the way are made, or copied."""
    text = str(path).strip()
    *way, last = [
        key.replace("~1", "/").replace("~0", "~")
        for key in text.strip("/").split("/" if "/" in text else ".")
    ]
    for key in way:
        if not isinstance(inner := document.get(key) or {}, dict):
            raise Invalid(f"{text[:80]} leads through {key[:80]}, which is not an object.")
        document[key] = dict(inner)  # Plugin data shares its parts with the report.
        document = document[key]
    return document, last


def _set(document: dict[str, Any], path: Any, value: Any) -> None:
    holder, key = _holder(document, path)
    holder[key] = value


def _extend(document: dict[str, Any], path: Any, value: Any, unique: Any) -> None:
    holder, key = _holder(document, path)
    if not isinstance(items := holder.get(key) or [], list):
        raise Invalid(f"{str(path)[:80]} is not a list.")
    holder[key] = items if unique and value in items else [*items, value]


def _delete(document: dict[str, Any], path: Any) -> None:
    holder, key = _holder(document, path)
    holder.pop(key, None)


def _port(draft: Draft, port_id: Any) -> dict[str, Any]:
    for mac, port in draft.ports.items():
        if mac == mac_address(port_id) or port["uuid"] == str(port_id).lower():
            return port
    draft.warnings.append(f"A rule names the port {str(port_id)[:80]}, which the node does not have.")
    return {}


def _log(draft: Draft, msg: Any, level: Any = "info") -> None:
    if str(level).lower() not in _LEVELS:
        raise Invalid(f"the level must be one of {', '.join(_LEVELS)}.")
    draft.messages.append((_LEVELS[str(level).lower()], str(msg)))


def _fail(draft: Draft, msg: Any) -> None:
    raise InspectionFailed(str(msg))


def _set_attribute(draft: Draft, path: Any, value: Any, reset_interfaces: Any = True) -> None:
    _set(draft.node, path, value)
    if str(path).strip("/") == "driver" and reset_interfaces:
        for key in drivers.CHOSEN:
            if draft.node.get(key) not in drivers.named(str(value)).offered(key.removesuffix("_interface")):
                draft.node[key] = None


def _set_capability(draft: Draft, name: Any, value: Any = None) -> None:
    if re.search("[,:]", str(name)) or "," in str(value):  # It would set another capability.
        raise Invalid("a capability's name may hold no comma or colon, and its value no comma.")
    properties = draft.node["properties"]
    wanted = capabilities.of(properties) | {str(name): value}
    capabilities.put(properties, {key: each for key, each in wanted.items() if each is not None})


def _add_trait(draft: Draft, name: Any) -> None:
    try:
        draft.node["traits"] = sorted({*draft.node["traits"], vocabulary.trait(str(name))})
    except ValueError as error:
        raise Invalid(str(error)) from None
    if len(draft.node["traits"]) > nodes.MOST_TRAITS:
        raise Invalid(f"a node has at most {nodes.MOST_TRAITS} traits.")


def _remove_trait(draft: Draft, name: Any) -> None:
    draft.node["traits"] = [trait for trait in draft.node["traits"] if trait != name]


def _call(
    draft: Draft, url: Any, headers: Any = None, timeout: Any = 5, retries: Any = 3, backoff_factor: Any = 0.3
) -> None:
    draft.calls.append(
        {
            "url": url,
            "headers": headers,
            "timeout": timeout,
            "retries": retries,
            "backoff_factor": backoff_factor,
        }
    )


ACTIONS: dict[str, Callable[..., None]] = {
    "log": _log,
    "fail": _fail,
    "set-attribute": _set_attribute,
    "extend-attribute": lambda draft, path, value, unique=False: _extend(draft.node, path, value, unique),
    "del-attribute": lambda draft, path: _delete(draft.node, path),
    "set-capability": _set_capability,
    "unset-capability": lambda draft, name: _set_capability(draft, name),
    "add-trait": _add_trait,
    "remove-trait": _remove_trait,
    "set-plugin-data": lambda draft, path, value: _set(draft.plugin_data, path, value),
    "extend-plugin-data": lambda draft, path, value, unique=False: _extend(
        draft.plugin_data, path, value, unique
    ),
    "unset-plugin-data": lambda draft, path: _delete(draft.plugin_data, path),
    "set-port-attribute": lambda draft, port_id, path, value: _set(_port(draft, port_id), path, value),
    "extend-port-attribute": lambda draft, port_id, path, value, unique=False: _extend(
        _port(draft, port_id), path, value, unique
    ),
    "del-port-attribute": lambda draft, port_id, path: _delete(_port(draft, port_id), path),
    "api-call": _call,
    "deploy": deploys.action,
}
