"""A node's capabilities, which its properties hold as an object or as "name:value,name:value"."""

from collections.abc import Mapping
from typing import Any


def of(properties: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(value := properties.get("capabilities"), dict):
        return dict(value)
    pairs = (entry.partition(":") for entry in str(value or "").split(","))
    return {name.strip(): setting.strip() for name, _, setting in pairs if name.strip()}


def put(properties: dict[str, Any], capabilities: Mapping[str, Any]) -> None:
    if capabilities or "capabilities" in properties:
        properties["capabilities"] = ",".join(
            f"{name}:{value}" for name, value in sorted(capabilities.items())
        )
