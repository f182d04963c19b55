"""Shows results as plain text that is safe to print on a terminal."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterator
from itertools import islice
from typing import Any, NamedTuple

# Controls other than tab and line feed, marks that reorder text, and surrogates, which cannot be printed.
_HARMFUL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The key of Salt's stand-in result for a top file that matches nothing. Scripts look for it.
NO_TOP_MATCH = "no_|-states_|-states_|-None"
STATUSES = ("unchanged", "changed", "pending", "failed")
_INDENT = "    "
_DEEPEST = 20
_TEXTS = ("name", "changes", "comment", "__id__")


class Results(dict[str, dict[str, Any]]):
    """The results of a run, as opposed to any other mapping that a function returns."""

    @property
    def failed(self) -> bool:
        return any(result["result"] is False for result in self.values())

    def masked(self, mask: Callable[[Any], Any]) -> "Results":
        """A secret may read `name` or `file`, and must not hide the words that give a result its shape."""
        shown = Results()
        for key, result in self.items():
            module, _, rest = key.partition("_|-")
            middle, _, function = rest.rpartition("_|-")
            middle = mask(middle)
            while (key := f"{module}_|-{middle}_|-{function}") in shown:  # They differ only in a secret.
                middle += "*"
            shown[key] = result | {field: mask(result[field]) for field in _TEXTS if field in result}
        return shown


class Interrupted(KeyboardInterrupt):
    def __init__(self, so_far: Results) -> None:
        self.so_far = so_far


class Shown(NamedTuple):
    """Data that was asked for as it is. Programs compare it, so JSON has it with its secrets."""

    data: Any


def format_results(results: dict[str, Any], *, changes_only: bool = False, brief: Container[str] = ()) -> str:
    """The states in the order of the run, then a summary of all. Results may come from an untrusted host.

    With `changes_only`, states that succeeded without changes are only counted. Those whose status is in
    `brief` get one line.
    """
    entries = [
        (key, value if isinstance(value, dict) else {"comment": value}) for key, value in results.items()
    ]
    entries.sort(key=lambda entry: _number(entry[1].get("__run_num__")))
    lines: list[str] = []
    counts: Counter[str] = Counter()
    for key, result in entries:
        status = _status(result)
        counts[status] += 1
        if status != "unchanged" or not changes_only:
            lines += islice(_state_lines(str(key), result, status), 1 if status in brief else None)
    tally = ", ".join(f"{counts[status]} {status}" for status in STATUSES)
    milliseconds = sum(_number(result.get("duration")) for _, result in entries)
    lines.append(f"{len(entries)} state{'' if len(entries) == 1 else 's'} in {milliseconds:.0f} ms: {tally}")
    return harmless("\n".join(lines))


def format_value(value: Any) -> str:
    """Any other reply, such as grains or a list of errors, as an indented outline."""
    return harmless("\n".join(_outline(value, 0)))


def harmless(text: str) -> str:
    return _HARMFUL.sub(lambda found: ascii(found[0])[1:-1], text)


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e15 else 0.0


def _status(result: dict[str, Any]) -> str:
    verdict = result.get("result", False)
    if verdict is None:
        return "pending"
    if verdict is not True:
        return "failed"
    return "changed" if result.get("changes") else "unchanged"


def _state_lines(key: str, result: dict[str, Any], status: str) -> Iterator[str]:
    parts = key.split("_|-")
    state_id = result.get("__id__", parts[1] if len(parts) > 1 else key)
    sls = f"  ({result['__sls__']})" if result.get("__sls__") else ""
    if key == NO_TOP_MATCH:
        yield f"{status:<9} {result.get('comment')}".replace("\n", "\\n")
        return
    # A line feed in an ID could otherwise pass for the heading of another state.
    yield f"{status:<9} {parts[0]}.{parts[-1]}  {state_id}{sls}".replace("\n", "\\n")
    details = {
        "name": None if result.get("name") == state_id else result.get("name"),
        "comment": result.get("comment"),
        "changes": result.get("changes"),
    }
    yield from _outline({label: value for label, value in details.items() if value}, 1)


def _outline(value: Any, depth: int) -> Iterator[str]:
    indent = _INDENT * depth
    if depth > _DEEPEST:
        yield f"{indent}..."
    elif isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else (("-", item) for item in value)
        for key, item in items:
            label = f"{indent}{key}{':' if isinstance(value, dict) else ''}".replace("\n", "\\n")
            if (isinstance(item, dict | list) and item) or (isinstance(item, str) and "\n" in item):
                yield label
                yield from _outline(item, depth + 1)
            else:
                yield f"{label} {item}".rstrip(" ")
    else:
        yield from (indent + line for line in str(value).replace("\r\n", "\n").rstrip("\n").split("\n"))
