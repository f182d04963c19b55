"""The Jinja filters that Salt adds to the standard ones."""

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


FILTERS: dict[str, Callable[..., str]] = {"json": to_json, "yaml": to_yaml}
