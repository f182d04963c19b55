"""Decides whether a target such as `web* and G@os:Debian` means this machine."""

import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from state_engine.errors import choices
from state_engine.nested import as_list, look_up

_PREFIXES = {
    "G": "grain",
    "P": "grain_pcre",
    "I": "pillar",
    "J": "pillar_pcre",
    "L": "list",
    "E": "pcre",
    "S": "ipcidr",
    "N": "nodegroup",
}
MATCHERS = ("compound", "glob", "pillar_exact", *_PREFIXES.values())
_PREFIXED = re.compile(r"([A-Z])(\W)?@(.*)", re.DOTALL)
BY_NAME = ("glob", "pcre", "list")
_DEEPEST = 50
_Test = Callable[[str, str], object]


class Subject(NamedTuple):
    id: str
    grains: Mapping[str, Any]
    pillar: Mapping[str, Any]
    nodegroups: Mapping[str, Any]


def matches(subject: Subject, target: Any, matcher: str = "compound", delimiter: str = ":") -> bool:
    """Raises ValueError for a target that is malformed."""
    if matcher not in MATCHERS:
        raise ValueError(f"The matcher {matcher!r} is not supported.{choices(matcher, MATCHERS)}")
    try:
        return _match(subject, target, matcher, delimiter, 0)
    except re.error as error:
        raise ValueError(f"The target {target!r} holds a wrong regular expression: {error}.") from None


def _match(subject: Subject, target: Any, matcher: str, delimiter: str, depth: int) -> bool:
    if matcher == "compound":
        return _Compound(subject, target, depth).value()
    if matcher == "nodegroup":
        return _in_nodegroup(subject, target, depth)
    if matcher == "glob":
        return fnmatchcase(subject.id, target)
    if matcher == "pcre":
        return bool(re.match(target, subject.id))
    if matcher == "list":
        names = target.split(",") if isinstance(target, str) else target
        return subject.id in (str(name).strip() for name in names)
    if matcher == "ipcidr":
        return _in_network(subject.grains, target)
    source, _, manner = matcher.partition("_")
    if delimiter not in target:
        raise ValueError(f"The {source} target {target!r} must have the form 'key{delimiter}value'.")
    data = subject.grains if source == "grain" else subject.pillar
    return _has(data, target.split(delimiter), delimiter, _TESTS[manner])


_TESTS: dict[str, _Test] = {
    "": lambda value, pattern: fnmatchcase(value.lower(), pattern.lower()),
    "pcre": lambda value, pattern: re.match(pattern, value, re.IGNORECASE),
    "exact": lambda value, pattern: value.lower() == pattern.lower(),
}


def _has(data: Any, parts: list[str], delimiter: str, test: _Test) -> bool:
    # The value may hold the delimiter too, as a MAC address does, so every split is tried.
    pattern = delimiter.join(parts)
    for item in as_list(data):
        if any(test(str(each), pattern) for each in (item if isinstance(item, Mapping) else [item])):
            return True
    if len(parts) == 1 or not isinstance(data, Mapping | list):
        return False
    inner = list(data.values()) if parts[0] == "*" and isinstance(data, Mapping) else []
    inner.append(look_up(data, parts[:1], []))
    inner += [look_up(item, parts[:1], []) for item in as_list(data)[1:] if isinstance(item, Mapping)]
    return any(_has(each, parts[1:], delimiter, test) for each in inner)


def _in_network(grains: Mapping[str, Any], target: str) -> bool:
    from ipaddress import ip_address, ip_network

    network = ip_network(target, strict=False)
    return any(ip_address(each) in network for each in grains.get(f"ipv{network.version}", []))


def _in_nodegroup(subject: Subject, name: str, depth: int) -> bool:
    if name not in subject.nodegroups:
        raise ValueError(f"There is no nodegroup {name!r}.")
    group = subject.nodegroups[name]
    words = group.split() if isinstance(group, str) else [str(word) for word in group]
    if not any("@" in word or word in ("and", "or", "not") for word in words):
        words = [each for word in words for each in ("or", word)][1:]
    return _Compound(subject, words, depth + 1).value()


class _Compound:
    """`not` binds closer than `and`, and that closer than `or`. Every word is checked, needed or not."""

    def __init__(self, subject: Subject, target: str | list[str], depth: int) -> None:
        self._subject = subject
        self._target = target
        self._depth = depth
        words = target.split() if isinstance(target, str) else target
        self._words = [token for word in words for token in _tokens(word)][::-1]

    def value(self) -> bool:
        value = self._either()
        if self._words:
            raise self._error(f"expected 'and' or 'or' before {self._words[-1]!r}")
        return value

    def _error(self, problem: str) -> ValueError:
        return ValueError(f"The target {self._target!r} is malformed: {problem}.")

    def _take(self, word: str) -> bool:
        return self._words[-1:] == [word] and bool(self._words.pop())

    def _either(self) -> bool:
        value = self._both()
        while self._take("or"):
            value |= self._both()
        return value

    def _both(self) -> bool:
        value = self._one()
        # As in Salt, `a not b` means `a and not b`.
        while self._take("and") or self._words[-1:] == ["not"]:
            value &= self._one()
        return value

    def _one(self) -> bool:
        if self._depth > _DEEPEST:
            raise self._error("it is nested too deeply, or a nodegroup holds itself")
        if not self._words or self._words[-1] in ("and", "or", ")"):
            raise self._error("a target is missing")
        word = self._words.pop()
        if word not in ("not", "("):
            return self._word(word)
        self._depth += 1
        value = not self._one() if word == "not" else self._either()
        self._depth -= 1
        if word == "(" and not self._take(")"):
            raise self._error("a ')' is missing")
        return value

    def _word(self, word: str) -> bool:
        prefixed = _PREFIXED.fullmatch(word)
        if not prefixed:
            return fnmatchcase(self._subject.id, word)
        letter, delimiter, target = prefixed.groups()
        if letter not in _PREFIXES:
            raise self._error(f"'{letter}@' is not supported")
        return _match(self._subject, target, _PREFIXES[letter], delimiter or ":", self._depth)


def _tokens(word: str) -> Iterator[str]:
    """Parts the brackets from a word, and leaves those of a regular expression."""
    bare = word.lstrip("(")
    yield from "(" * (len(word) - len(bare))
    closing = min(max(bare.count(")") - bare.count("("), 0), len(bare) - len(bare.rstrip(")")))
    if len(bare) > closing:
        yield bare[: len(bare) - closing]
    yield from ")" * closing
