"""How templates write data: Salt's extra filters, and the form of a printed mapping."""

import json
from collections.abc import Callable
from typing import Any, NoReturn

import yaml

_NO_WRAPPING = 2**30


def _reject(value: object) -> NoReturn:
    # repr() of an undefined value raises the error that names it.
    raise TypeError(f"{value!r} cannot be written as data")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Other styles spread the text over lines, which breaks the indentation of the SLS around it.
        return self.represent_scalar("tag:yaml.org,2002:str", str(data), '"' if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_multi_representer(str, _Dumper.represent_str)
_Dumper.add_multi_representer(object, lambda dumper, value: _reject(value))


def to_json(value: Any, sort_keys: bool = True, indent: int | None = None) -> str:
    return json.dumps(value, sort_keys=sort_keys, indent=indent, ensure_ascii=False, default=_reject)


def to_yaml(value: Any, flow_style: bool = True) -> str:
    text = yaml.dump(
        value, Dumper=_Dumper, default_flow_style=flow_style, allow_unicode=True, width=_NO_WRAPPING
    )
    return text.removesuffix("\n...\n").strip()


def printed(value: Any) -> Any:
    """What `{{ value }}` writes. Lists and mappings look like Python, so that YAML can read them back."""
    return _literal(value) if type(value) in (dict, list) else value


def _literal(value: Any, *, in_mapping: bool = False) -> str:
    if type(value) is dict:
        pairs = (f"{key!r}: {_literal(item, in_mapping=True)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if type(value) is list:
        return f"[{', '.join(map(_literal, value))}]"
    # YAML reads escapes only between double quotes. Salt uses them for a mapping's values alone.
    if in_mapping and isinstance(value, str) and not value.isprintable():
        return to_json(value)
    return repr(value)


FILTERS: dict[str, Callable[..., str]] = {"json": to_json, "yaml": to_yaml}
