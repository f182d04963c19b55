"""Reads YAML by Salt's scalar rules into plain data, and remembers the line of every key and item."""

from collections.abc import Callable
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent
from yaml.constructor import SafeConstructor
from yaml.reader import ReaderError

from state_engine.source import ODD_SPACES, Place, Source

MAX_DEPTH = 100
MAX_ALIAS_EXPANSION = 16 * 2**20
_SIZE_OF_A_VALUE = 16
_TAG = "tag:yaml.org,2002:"
_CONSTRUCTOR = SafeConstructor()
_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_UNSEEN = object()


def _integer(text: str) -> Any:
    # Leading zeros do not mean octal, so that `mode: 0644` keeps its digits.
    if text.startswith("0") and not text.startswith(("0b", "0x")):
        text = text.lstrip("0_") or "0"
    return _CONSTRUCTOR.construct_yaml_int(yaml.ScalarNode("", text))


_SCALARS: dict[str, Callable[[str], Any]] = {
    _TAG + "int": _integer,
    _TAG + "float": lambda text: _CONSTRUCTOR.construct_yaml_float(yaml.ScalarNode("", text)),
    _TAG + "bool": lambda text: _CONSTRUCTOR.bool_values[text.lower()],
    _TAG + "binary": lambda text: _CONSTRUCTOR.construct_yaml_binary(yaml.ScalarNode("", text)),
    _TAG + "null": lambda text: None,
    **{_TAG + kind: str for kind in ("str", "python/unicode", "timestamp", "merge", "value")},
}


class _Builder:
    """Works on parser events, because PyYAML's C composer overflows the stack on deep nesting."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._parser: Any = _Parser(source.text)
        self._next = self._parser.get_event
        self._anchors: dict[str, Any] = {}
        # Most of an SLS is the same few words, and deciding a word's type takes several regular expressions.
        self._words: dict[str, Any] = {}
        self._expansion = 0

    def build(self) -> Any:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        data = self._value(self._next(), 0)
        self._next()
        if not isinstance(after := self._next(), yaml.StreamEndEvent):
            raise self._place(after).refusal("A second YAML document starts here; a file holds only one.")
        return data

    def _place(self, event: Any) -> Place:
        return Place(self._source, event.start_mark.line + 1)

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is ScalarEvent:
            if not event.implicit[0]:
                value = self._scalar(event) if event.tag else event.value
            elif (value := self._words.get(event.value, _UNSEEN)) is _UNSEEN:
                value = self._words[event.value] = self._scalar(event)
        elif kind is AliasEvent:
            return self._alias(event, depth)
        elif event.tag and event.tag not in (_TAG + "map", _TAG + "seq"):
            raise self._place(event).refusal(f"The YAML tag {event.tag!r} is not supported.")
        elif depth >= MAX_DEPTH:
            raise self._too_deep(event)
        else:
            value = self._mapping(depth + 1) if kind is MappingStartEvent else self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _too_deep(self, event: Any) -> Exception:
        return self._place(event).refusal(f"The data is nested more than {MAX_DEPTH} levels deep.")

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._place(event).refusal(
                "No anchor of its name ends before this alias. Quote text that starts with '*'."
            )
        return self._copy(self._anchors[event.anchor], event, depth)

    def _copy(self, value: Any, event: Any, depth: int) -> Any:
        """Templates change data in place, and must not change an alias with its anchor."""
        self._expansion += _SIZE_OF_A_VALUE + (len(value) if isinstance(value, str | bytes) else 0)
        if self._expansion > MAX_ALIAS_EXPANSION:
            raise self._place(event).refusal(f"Aliases expand to more than {MAX_ALIAS_EXPANSION >> 20} MiB.")
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise self._too_deep(event)
        copy: Any
        if isinstance(value, list):
            copy = [self._copy(item, event, depth + 1) for item in value]
        else:
            copy = {
                self._copy(key, event, 0): self._copy(item, event, depth + 1) for key, item in value.items()
            }
        self._source.lines[id(copy)] = self._source.lines[id(value)]
        return copy

    def _scalar(self, event: Any) -> Any:
        """Errors do not quote the text: in the pillar it may be a secret that is not yet known as one."""
        text = event.value
        if not event.style and (text.removeprefix("-")[:1] in ODD_SPACES or text[-1:] in ODD_SPACES):
            raise self._place(event).refusal("A word starts or ends with a space that YAML takes as text.")
        tag = event.tag or self._parser.resolve(yaml.ScalarNode, text, event.implicit)
        if tag not in _SCALARS:
            raise self._place(event).refusal(
                "This YAML tag is not supported. Quote text that starts with '!'."
            )
        try:
            return _SCALARS[tag](text)
        except (ValueError, LookupError, yaml.YAMLError):
            kind = tag.removeprefix(_TAG)
            raise self._place(event).refusal(f"The value is not a valid {kind}; quote it.") from None

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        lines = self._source.lines[id(items)] = []
        while type(event := self._next()) is not SequenceEndEvent:
            lines.append(event.start_mark.line + 1)
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[Any, Any]:
        mapping: dict[Any, Any] = {}
        lines: list[int] = []
        inherited: dict[Any, Any] | None = None
        merge_line = 0
        while type(event := self._next()) is not MappingEndEvent:
            key = self._value(event, depth)
            if type(key) in (dict, list):
                raise self._place(event).refusal(
                    "A key cannot be a list or a mapping. Quote text that starts with [ or {."
                )
            if key in mapping:
                first = Place(self._source, lines[list(mapping).index(key)])
                raise self._place(event).refusal(
                    f"Duplicate {'ID' if depth == 1 else 'key'} {key!r}; the first is at {first}."
                )
            value = self._value(self._next(), depth)
            if key == "<<" and type(event) is ScalarEvent and not event.style:
                inherited = (inherited or {}) | _inherit(value, self._place(event))
                merge_line = event.start_mark.line + 1  # type: ignore[union-attr]
            else:
                mapping[key] = value
                lines.append(event.start_mark.line + 1)
        if inherited:
            inherited = {key: value for key, value in inherited.items() if key not in mapping}
            mapping, lines = inherited | mapping, [merge_line] * len(inherited) + lines
        self._source.lines[id(mapping)] = lines
        return mapping


def _inherit(value: Any, place: Place) -> dict[Any, Any]:
    inherited: dict[Any, Any] = {}
    for parent in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(parent, dict):
            raise place.refusal("'<<' takes a mapping or a list of mappings.")
        inherited |= parent
    return inherited


def read_yaml(source: Source) -> Any:
    try:
        return _Builder(source).build()
    except yaml.MarkedYAMLError as error:
        place, message = _explain(source, error)
        raise place.refusal(message) from None
    except (ReaderError, UnicodeEncodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(source.text)
        offset = found.start() if found else 0
        place = Place(source, source.text.count("\n", 0, offset) + 1)
        raise place.refusal(f"YAML does not allow the character U+{ord(source.text[offset]):04X}.") from None


def _explain(source: Source, error: yaml.MarkedYAMLError) -> tuple[Place, str]:
    last = source.text.rstrip("\n").count("\n") + 1
    line = min(error.problem_mark.line + 1, last) if error.problem_mark else 1
    start = min(error.context_mark.line + 1, last) if error.context_mark else line
    message = f"Invalid YAML: {error.problem}"
    message += f" ({error.context} from {Place(source, start)})." if start != line else "."
    # The parser often notices a wrong character only on the line after it.
    for suspect in (line, max(line - 1, 1), start):
        if source.likely_cause(suspect):
            return Place(source, suspect), message
    if "mapping values are not allowed" in message:
        message += " Check the indentation and the line above, and quote any value that holds ': '."
    return Place(source, line), message
