"""Reads YAML by Salt's scalar rules into plain data, and remembers the line of every key and item."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml
from yaml.constructor import SafeConstructor
from yaml.reader import ReaderError

from state_engine.source import ODD_SPACES, Place, Source

MAX_DEPTH = 100
MAX_ALIAS_EXPANSION = 16 * 2**20
_SIZE_OF_A_VALUE = 16
_TAG = "tag:yaml.org,2002:"
_CONSTRUCTOR = SafeConstructor()
_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def _integer(text: str) -> Any:
    # Leading zeros do not mean octal, so that `mode: 0644` keeps its digits.
    if text.startswith("0") and not text.startswith(("0b", "0x")):
        text = text.lstrip("0_") or "0"
    return _CONSTRUCTOR.construct_yaml_int(yaml.ScalarNode("", text))


_SCALARS: dict[str, Callable[[str], Any]] = {
    _TAG + "int": _integer,
    _TAG + "float": lambda text: _CONSTRUCTOR.construct_yaml_float(yaml.ScalarNode("", text)),
    _TAG + "bool": lambda text: _CONSTRUCTOR.bool_values[text.lower()],
    _TAG + "null": lambda text: None,
    **{_TAG + kind: str for kind in ("str", "timestamp", "merge", "value")},
}


class Document:
    """Lines are kept beside the data, so that templates and state modules see ordinary dicts and lists."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.data: Any = None
        self._lines: dict[int, tuple[object, dict[Any, int]]] = {}

    def note_lines(self, container: object, lines: dict[Any, int]) -> None:
        # Holding the container stops Python from giving its id to another.
        self._lines[id(container)] = (container, lines)

    def place(self, container: object, key: Any) -> Place:
        return Place(self.source, self._lines[id(container)][1][key])

    def entries(self, container: dict[Any, Any] | list[Any]) -> Iterator[tuple[Any, Any, Place]]:
        """The key (or index), value and place of everything in a dict or list of this document."""
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            yield key, value, self.place(container, key)


class _Anchor(NamedTuple):
    value: Any
    size: int
    height: int


class _Builder:
    """Works on parser events, because PyYAML's C composer overflows the stack on deep nesting."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._parser: Any = _Parser(document.source.text)
        self._anchors: dict[str, _Anchor] = {}
        self._size = 0
        self._deepest = 0
        self._expansion = 0

    def build(self) -> Any:
        self._parser.get_event()
        if isinstance(self._parser.get_event(), yaml.StreamEndEvent):
            return None
        data = self._value(self._parser.get_event(), 0)
        self._parser.get_event()
        after = self._parser.get_event()
        if not isinstance(after, yaml.StreamEndEvent):
            raise self._place(after).refusal("A second YAML document starts here; a file holds only one.")
        return data

    def _place(self, event: Any) -> Place:
        return Place(self._document.source, event.start_mark.line + 1)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        size_before, deepest_before = self._size, self._deepest
        self._deepest = 0
        self._grow(event, _SIZE_OF_A_VALUE, depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif event.tag not in (None, _TAG + "map", _TAG + "seq"):
            raise self._place(event).refusal(f"The YAML tag {event.tag!r} is not supported.")
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth + 1)
        else:
            value = self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._place(event).refusal(f"The data is nested more than {MAX_DEPTH} levels deep.")
        self._size += size
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise self._place(event).refusal(
                f"No anchor &{event.anchor} ends before this alias. Quote text that starts with '*'."
            )
        self._grow(event, anchor.size, depth + anchor.height)
        self._expansion += anchor.size
        if self._expansion > MAX_ALIAS_EXPANSION:
            raise self._place(event).refusal(f"Aliases expand to more than {MAX_ALIAS_EXPANSION >> 20} MiB.")
        return anchor.value

    def _scalar(self, event: Any) -> Any:
        text = event.value
        self._size += len(text)
        if not event.style and (text.removeprefix("-")[:1] in ODD_SPACES or text[-1:] in ODD_SPACES):
            raise self._place(event).refusal(f"{text!r} has a space that YAML takes as text.")
        tag = event.tag or self._parser.resolve(yaml.ScalarNode, text, event.implicit)
        if tag not in _SCALARS:
            raise self._place(event).refusal(f"The YAML tag {tag!r} is not supported.")
        try:
            return _SCALARS[tag](text)
        except (ValueError, LookupError):
            kind = tag.removeprefix(_TAG)
            raise self._place(event).refusal(f"{text[:60]!r} is not a valid {kind}; quote it.") from None

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        lines = {}
        while not isinstance(event := self._parser.get_event(), yaml.SequenceEndEvent):
            lines[len(items)] = event.start_mark.line + 1
            items.append(self._value(event, depth))
        self._document.note_lines(items, lines)
        return items

    def _mapping(self, depth: int) -> dict[Any, Any]:
        mapping: dict[Any, Any] = {}
        lines: dict[Any, int] = {}
        inherited: dict[Any, Any] = {}
        inherited_lines: dict[Any, int] = {}
        while not isinstance(event := self._parser.get_event(), yaml.MappingEndEvent):
            key, place = self._value(event, depth), self._place(event)
            if isinstance(key, dict | list):
                raise place.refusal(
                    "A key cannot be a list or a mapping. Quote text that starts with [ or {."
                )
            if key in lines:
                first = Place(place.source, lines[key])
                raise place.refusal(
                    f"Duplicate {'ID' if depth == 1 else 'key'} {key!r}; the first is at {first}."
                )
            value = self._value(self._parser.get_event(), depth)
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and not event.style:
                inherited |= _inherit(value, place)
                inherited_lines = dict.fromkeys(inherited, place.line)
            else:
                mapping[key], lines[key] = value, place.line
        mapping = inherited | mapping
        self._document.note_lines(mapping, inherited_lines | lines)
        return mapping


def _inherit(value: Any, place: Place) -> dict[Any, Any]:
    inherited: dict[Any, Any] = {}
    for parent in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(parent, dict):
            raise place.refusal("'<<' takes a mapping or a list of mappings.")
        inherited |= parent
    return inherited


def read_yaml(source: Source) -> Document:
    document = Document(source)
    try:
        document.data = _Builder(document).build()
    except yaml.MarkedYAMLError as error:
        place, message = _explain(source, error)
        raise place.refusal(message) from None
    except (ReaderError, UnicodeEncodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(source.text)
        offset = found.start() if found else 0
        place = Place(source, source.text.count("\n", 0, offset) + 1)
        raise place.refusal(f"YAML does not allow the character U+{ord(source.text[offset]):04X}.") from None
    return document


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
