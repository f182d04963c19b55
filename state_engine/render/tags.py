"""Salt's tags and filters that read data: `import_yaml`, `load_json` and their kin."""

import marshal
from functools import lru_cache
from typing import Any

from jinja2 import Environment, nodes
from jinja2.environment import TemplateModule
from jinja2.ext import Extension
from jinja2.parser import Parser

from state_engine.errors import Refusal
from state_engine.render.line_origins import line_origins, unmarked
from state_engine.render.renderer import read_json
from state_engine.render.yaml_reader import read_yaml
from state_engine.source import Source

_FORMATS = ("yaml", "json", "text")


class DataRefusal(Refusal):
    """The fault is in text that a template reads as data."""


class DataTags(Extension):
    tags = {"profile", *(f"{verb}_{form}" for verb in ("import", "load") for form in _FORMATS)}  # noqa: RUF012

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        environment.filters |= {"load_yaml": _load_yaml, "load_json": _load_json, "load_text": _load_text}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        verb, _, form = parser.stream.current.value.partition("_")
        line = parser.stream.current.lineno
        if verb == "import":
            imported = parser.parse_import()
            loaded = nodes.Filter(nodes.Name(imported.target, "load"), f"load_{form}", [], [], None, None)
            return [imported, nodes.Assign(nodes.Name(imported.target, "store"), loaded).set_lineno(line)]
        next(parser.stream)
        parser.stream.expect("name:as")
        if verb == "profile":
            parser.parse_expression()
            return parser.parse_statements(("name:endprofile",), drop_needle=True)
        target = parser.parse_assign_target()
        body = parser.parse_statements(("name:endload",), drop_needle=True)
        load = nodes.Filter(None, f"load_{form}", [], [], None, None)
        return [nodes.AssignBlock(target, load, body).set_lineno(line)]


def _source(value: Any) -> Source:
    marked = str(value)
    name = str(value.__name__) if isinstance(value, TemplateModule) else "the loaded text"
    plain = unmarked(marked)
    return Source(name, plain, None if plain == marked else lambda: line_origins(marked, plain, name))


@lru_cache(maxsize=256)
def _frozen(text: str) -> bytes:
    """Every SLS and template of a formula imports the same defaults; thawing a copy beats parsing again."""
    return marshal.dumps(read_yaml(Source("", text)))


def _load_yaml(value: Any) -> Any:
    source = _source(value)
    try:
        return marshal.loads(_frozen(source.text))
    except Refusal:
        pass
    try:
        return read_yaml(source)
    except Refusal as refusal:
        raise DataRefusal(*refusal.messages) from None


def _load_json(value: Any) -> Any:
    try:
        return read_json(_source(value))
    except Refusal as refusal:
        raise DataRefusal(*refusal.messages) from None


def _load_text(value: Any) -> str:
    return _source(value).text
