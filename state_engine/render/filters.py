"""The filters and tests that Salt adds to Jinja, apart from those that read and write data formats."""

import base64
import hashlib
import itertools
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from jinja2 import Undefined

from state_engine.files.content import digest
from state_engine.nested import as_list, look_up

_UUID_NAMESPACE = "91633EBF-1C86-5E33-935A-28061F4B480E"
_UNITS = "BKMGTPE"


def _lazy(module: str, name: str) -> Callable[..., Any]:
    return lambda *arguments, **keywords: getattr(import_module(module), name)(*arguments, **keywords)


def _bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


def _flags(ignorecase: bool, multiline: bool) -> int:
    return re.IGNORECASE * ignorecase | re.MULTILINE * multiline


def _groups(find: Callable[..., re.Match[str] | None]) -> Callable[..., Any]:
    def groups(txt: str, rgx: str, ignorecase: bool = False, multiline: bool = False) -> Any:
        found = find(rgx, txt, _flags(ignorecase, multiline))
        return found and found.groups()

    return groups


def _regex_replace(txt: str, rgx: str, val: str, ignorecase: bool = False, multiline: bool = False) -> str:
    return re.sub(rgx, val, txt, flags=_flags(ignorecase, multiline))


def _to_bool(value: Any) -> bool:
    if isinstance(value, str):
        return value.lower() in ("yes", "1", "true")
    return (
        value > 0
        if isinstance(value, int)
        else isinstance(value, list | dict | set | Undefined) and bool(value)
    )


def _to_number(text: Any) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _unique(values: Iterable[Any]) -> list[Any]:
    kept: list[Any] = []
    for value in values:
        if value not in kept:
            kept.append(value)
    return kept


def _flatten(data: Iterable[Any], levels: int | None = None, preserve_nulls: bool = False) -> list[Any]:
    flat: list[Any] = []
    for item in data:
        if isinstance(item, list | tuple) and levels != 0:
            flat += _flatten(item, levels and levels - 1, preserve_nulls)
        elif preserve_nulls or item not in (None, "None", "null"):
            flat.append(item)
    return flat


def _at_key(change: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def at_key(in_dict: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False) -> Any:
        *above, last = keys.split(delimiter)
        holder = in_dict
        for key in above:
            holder = holder.setdefault(key, {})
        holder[last] = change(holder.get(last), value)
        return in_dict

    return at_key


def _strftime(date: Any = None, format: str = "%Y-%m-%d") -> str:
    from datetime import datetime

    if isinstance(date := _to_number(date) if isinstance(date, str) else date, int | float):
        date = datetime.fromtimestamp(date)  # noqa: DTZ006
    moment = datetime.fromisoformat(date) if isinstance(date, str) else date or datetime.now()  # noqa: DTZ005
    return moment.strftime(format)


def _uuid(value: Any) -> str:
    import uuid

    return str(uuid.uuid5(uuid.UUID(_UUID_NAMESPACE), str(value)))


def _base64_decode(text: Any) -> str | bytes:
    data = base64.b64decode(text)
    with suppress(UnicodeDecodeError):
        return data.decode()
    return data


def _human_to_bytes(size: Any, default_unit: str = "B", handle_metric: bool = False) -> int:
    found = re.fullmatch(r"([\d.]+)\s*([KMGTPE]?I?B?)", str(size).upper())
    if not found or (unit := found[2] or default_unit.upper())[0] not in _UNITS:
        raise ValueError(f"{size!r} is not a size")
    base = 1000 if handle_metric and unit[1:] == "B" else 1024
    return int(float(found[1]) * base ** _UNITS.index(unit[0]))


def _hash(form: str) -> Callable[[Any], str]:
    return lambda value: hashlib.new(form, _bytes(value)).hexdigest()


def _random_hash(size: int = 9999999999, hash_type: str | None = None) -> str:
    return _hash(hash_type or "md5")(os.urandom(32))


def _shuffled(values: Iterable[Any], size: int | None = None, seed: Any = None) -> list[Any]:
    from random import Random

    items = list(values)
    return Random(seed).sample(items, len(items) if size is None else size)


def _camelcase(text: str, uppercamel: bool = False) -> str:
    first, *rest = text.split("_")
    return (first.capitalize() if uppercamel else first) + "".join(word.capitalize() for word in rest)


_ADDRESSES = "state_engine.render.address_filters"
FILTERS: dict[str, Callable[..., Any]] = {
    "traverse": lambda data, key, default=None, delimiter=":": look_up(data, key, default, delimiter),
    "sequence": lambda value: value if isinstance(value, list | tuple | set | dict) else [value],
    "to_bool": _to_bool,
    "to_num": _to_number,
    "str_to_num": _to_number,
    "to_bytes": _bytes,
    "quote": lambda value: _lazy("shlex", "quote")(str(value)),
    "regex_escape": re.escape,
    "regex_search": _groups(re.search),
    "regex_match": _groups(re.match),
    "regex_replace": _regex_replace,
    "contains_whitespace": lambda text: any(each.isspace() for each in text),
    "substring_in_list": lambda text, items: any(text in item for item in items),
    "to_snake_case": lambda text: re.sub(
        r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", text
    ).lower(),
    "to_camelcase": _camelcase,
    "is_list": lambda value: isinstance(value, list),
    "is_iter": lambda value: isinstance(value, Iterable) and not isinstance(value, str),
    "is_hex": lambda value: bool(re.fullmatch(r"(0x)?[0-9a-fA-F]+", str(value))),
    "unique": _unique,
    "union": lambda one, other: _unique([*one, *other]),
    "intersect": lambda one, other: _unique(item for item in one if item in other),
    "difference": lambda one, other: _unique(item for item in one if item not in other),
    "symmetric_difference": lambda one, other: _unique(
        item for item in [*one, *other] if (item in one) != (item in other)
    ),
    "avg": lambda values: sum(as_list(values)) / len(as_list(values)),
    "flatten": _flatten,
    "sorted_ignorecase": lambda values: sorted(values, key=str.lower),
    "exactly_n_true": lambda values, amount=1: sum(map(bool, values)) == amount,
    "exactly_one_true": lambda values: sum(map(bool, values)) == 1,
    "set_dict_key_value": _at_key(lambda old, new: new),
    "update_dict_key_value": _at_key(lambda old, new: {**(old or {}), **new}),
    "append_dict_key_value": _at_key(lambda old, new: [*(old or []), new]),
    "extend_dict_key_value": _at_key(lambda old, new: [*(old or []), *new]),
    "zip": zip,
    **{name: getattr(itertools, name) for name in ("zip_longest", "product", "permutations", "compress")},
    **{name: getattr(itertools, name) for name in ("combinations", "combinations_with_replacement")},
    **{form: _hash(form) for form in ("md5", "sha1", "sha256", "sha512")},
    **dict.fromkeys(("random_hash", "rand_str", "random_str"), _random_hash),
    "random_sample": _shuffled,
    "random_shuffle": lambda values, seed=None: _shuffled(values, None, seed),
    "hmac_compute": lambda text, key: _lazy("hmac", "digest")(_bytes(key), _bytes(text), "sha256").hex(),
    "base64_encode": lambda value: base64.b64encode(_bytes(value)).decode(),
    "base64_decode": _base64_decode,
    "uuid": _uuid,
    "strftime": _strftime,
    "date_format": _strftime,
    "human_to_bytes": _human_to_bytes,
    "path_join": lambda first, *rest: os.path.normpath("/".join(map(str, filter(None, [first, *rest])))),
    "which": _lazy("state_engine.shell", "which"),
    "file_hashsum": lambda path, form="sha256": digest(Path(path), form),
    "get_uid": lambda name: _lazy("pwd", "getpwnam")(name).pw_uid,
    **{name: _lazy(_ADDRESSES, name) for name in ("is_ip", "is_ipv4", "is_ipv6", "ipaddr", "ipv4", "ipv6")},
    **{name: _lazy(_ADDRESSES, name) for name in ("ip_host", "ipwrap", "network_hosts", "network_size")},
    "filter_by_networks": _lazy(_ADDRESSES, "filter_by_networks"),
}
TESTS: dict[str, Callable[..., Any]] = {
    "list": lambda value: isinstance(value, list),
    "match": lambda txt, rgx, ignorecase=False, multiline=False: bool(
        re.match(rgx, txt, _flags(ignorecase, multiline))
    ),
}
