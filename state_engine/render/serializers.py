"""How data becomes text: in `{{ }}`, through filters such as `yaml`, and in `file.serialize`."""

import json
import sys
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import yaml
from markupsafe import Markup

FORMATS = ("yaml", "json", "python", "configparser")


def _reject(value: object) -> NoReturn:
    # repr() of an undefined value raises the error that names it.
    raise TypeError(f"{value!r} cannot be written as data")


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(OrderedDict, lambda dumper, value: dumper.represent_dict(value))
_Dumper.add_multi_representer(str, lambda dumper, value: dumper.represent_str(str.__str__(value)[:]))
_Dumper.add_multi_representer(object, lambda dumper, value: _reject(value))


def dump_yaml(value: Any, **options: Any) -> str:
    text: str = yaml.dump(value, Dumper=_Dumper, **{"allow_unicode": True, **options})
    return text.removesuffix("\n").removesuffix("\n...")


def dump_json(value: Any, **options: Any) -> str:
    return json.dumps(value, default=_reject, **{"ensure_ascii": False, **options})


def serialize(form: str, value: Any, **options: Any) -> str:
    if form == "yaml":
        return dump_yaml(value, **{"default_flow_style": None, **options})
    if form == "json":
        return dump_json(value, **options)
    if form == "python":
        from pprint import pformat

        return pformat(value, **options)
    if form != "configparser":
        raise ValueError(f"the serializer {form!r} is not supported; use one of {', '.join(FORMATS)}")
    from configparser import RawConfigParser
    from io import StringIO

    parser, text = RawConfigParser(), StringIO()
    parser.read_dict(value)
    parser.write(text)
    return text.getvalue()


def deserialize(form: str, text: str, name: str) -> Any:
    from state_engine.render.renderer import read_json
    from state_engine.render.yaml_reader import read_yaml
    from state_engine.source import Source

    if form == "configparser":
        from configparser import RawConfigParser

        (parser := RawConfigParser()).read_string(text, name)
        return {section: dict(parser[section]) for section in parser.sections()}
    if form not in ("yaml", "json"):
        raise ValueError(f"{form!r} cannot be read back")
    return (read_yaml if form == "yaml" else read_json)(Source(name, text))


def printed(value: Any) -> Any:
    """What `{{ value }}` writes. Lists and mappings look like Python, so that YAML can read them back."""
    return _literal(value) if isinstance(value, (dict, list)) else value


def _literal(value: Any, *, in_mapping: bool = False) -> str:
    if isinstance(value, dict):
        pairs = (f"{key!r}: {_literal(item, in_mapping=True)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    # YAML reads escapes only between double quotes. Salt uses them for a mapping's values alone.
    if in_mapping and isinstance(value, str) and not value.isprintable():
        return dump_json(value)
    return repr(value)


def _quoted(style: str, value: Any) -> str:
    return dump_yaml(str(value), default_style=style, width=sys.maxsize, allow_unicode=False)


def _yaml_encode(value: Any) -> str:
    if isinstance(value, Mapping | list | tuple):
        raise TypeError("yaml_encode takes one value; use 'yaml' for a list or a mapping")
    return _quoted('"', value) if isinstance(value, str) else dump_yaml(value)


def _tojson(value: Any, indent: int | None = None, **options: Any) -> str:
    text = dump_json(value, indent=indent, **{"ensure_ascii": True, **options})
    return text.translate({ord(each): f"\\u{ord(each):04x}" for each in "<>&'"})


def _yaml(value: Any, flow_style: bool | None = True) -> Markup:
    return Markup(dump_yaml(value, default_flow_style=flow_style).strip())


SERIALIZERS: dict[str, Callable[..., Any]] = {
    "json": lambda value, sort_keys=True, indent=None: Markup(
        dump_json(value, sort_keys=sort_keys, indent=indent)
    ),
    "tojson": _tojson,
    "yaml": _yaml,
    "python": lambda value: Markup(serialize("python", value)),
    "yaml_dquote": lambda value: _quoted('"', value),
    "yaml_squote": lambda value: "'" + str(value).replace("'", "''") + "'",
    "yaml_encode": _yaml_encode,
    "dict_to_sls_yaml_params": lambda value, flow_style=False: _yaml(
        [{key: item} for key, item in value.items()], flow_style
    ),
}
