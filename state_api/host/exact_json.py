"""JSON that keeps what pillar and mine data can hold beyond it: keys that are not text, and bytes."""

import json
from base64 import b64decode, b64encode
from typing import Any

_TAG = ""


def dumps(value: Any) -> str:
    return json.dumps(_tagged(value), separators=(",", ":"), default=str)


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_untagged)


def _tagged(value: Any) -> Any:
    if isinstance(value, dict):
        if all(type(key) is str and key != _TAG for key in value):
            return {key: _tagged(item) for key, item in value.items()}
        return {_TAG: [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple | set | frozenset):
        return [_tagged(item) for item in value]
    return {_TAG: b64encode(value).decode()} if isinstance(value, bytes) else value


def _untagged(mapping: dict[str, Any]) -> Any:
    if _TAG not in mapping:
        return mapping
    if isinstance(inner := mapping[_TAG], str):
        return b64decode(inner)
    return {tuple(key) if isinstance(key, list) else key: item for key, item in inner}
