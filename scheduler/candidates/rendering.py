"""Candidates as JSON text. A pattern or a layout is laid out once, and each tree only fills in the blanks."""

import functools
import json
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rackwright_common.http.versions import Version
from scheduler.candidates.finding import Candidate, Pattern
from scheduler.candidates.query import Query
from scheduler.snapshot.columns import Snapshot
from scheduler.snapshot.trees import Layout


class _Template(NamedTuple):
    text: str
    blanks: Callable[[Sequence[Any]], Any]  # Picks the values, in order.


def render(hosts: Snapshot, query: Query, candidates: Sequence[Candidate], version: Version) -> str:
    trees, requests = hosts.trees, []
    templates: dict[Pattern, _Template] = {}
    for row, pattern in candidates:
        if pattern not in templates:
            templates[pattern] = _request(pattern, version)
        text, blanks = templates[pattern]
        requests.append(text % blanks(trees[row].uuids + pattern.scene.lenders))
    classes = None if version >= (1, 27) else frozenset(query.totals)
    summaries, by_kind = [], dict[tuple[int, frozenset[int] | None], _Template]()
    for row, shown in _givers(candidates, whole_trees=query.nested).items():
        tree, key = trees[row], (hosts.layouts.numbers[row], shown)
        if key not in by_kind:
            by_kind[key] = _summary(tree.layout, shown, classes, version)
        text, blanks = by_kind[key]
        summaries.append(text % blanks((*tree.uuids, *tree.capacity, *tree.used)))
    return f'{{"allocation_requests":[{",".join(requests)}],"provider_summaries":{{{",".join(summaries)}}}}}'


def _givers(candidates: Sequence[Candidate], *, whole_trees: bool) -> dict[int, frozenset[int] | None]:
    """The rows that something is taken from, each with the providers to describe, or None for all."""
    found: dict[int, frozenset[int] | None] = {}
    for row, pattern in candidates:
        scene = pattern.scene
        if whole_trees and not scene.lenders:
            found[row] = None
            continue
        for giver in pattern.givers:
            place, provider = (row, giver) if giver < scene.own else scene.places[giver]
            found[place] = None if whole_trees else frozenset({provider, *(found.get(place) or ())})
    return found


def _request(pattern: Pattern, version: Version) -> _Template:
    amounts: dict[int, Counter[str]] = defaultdict(Counter)
    mappings: dict[str, set[int]] = defaultdict(set)
    for suffix, option in pattern.way:
        mappings[suffix].add(option.provider)
        for slot, amount in option.takes:
            amounts[option.provider][pattern.scene.slots[slot].resource_class] += amount
    blanks, held = list(amounts), [_literal(each) for each in amounts.values()]
    if version >= (1, 12):
        text = '{"allocations":{' + ",".join(f'"%s":{{"resources":{each}}}' for each in held) + "}"
    else:
        entries = (f'{{"resource_provider":{{"uuid":"%s"}},"resources":{each}}}' for each in held)
        text = '{"allocations":[' + ",".join(entries) + "]"
    if version >= (1, 34):
        lists = (
            f"{_literal(suffix)}:[" + ",".join(['"%s"'] * len(each)) + "]"
            for suffix, each in mappings.items()
        )
        text += ',"mappings":{' + ",".join(lists) + "}"
        blanks += [provider for each in mappings.values() for provider in each]
    return _Template(text + "}", operator.itemgetter(*blanks))


@functools.lru_cache(1024)
def _summary(
    layout: Layout, shown: frozenset[int] | None, classes: frozenset[str] | None, version: Version
) -> _Template:
    """Its values are the tree's uuids, then its capacities, then its usage."""
    entries, blanks = [], []
    offers = defaultdict(list)
    for number, slot in enumerate(layout.slots):
        if classes is None or slot.resource_class in classes:
            offers[slot.provider].append((len(layout.parents) + number, slot.resource_class))
    for provider in range(len(layout.parents)) if shown is None else shown:
        resources = ",".join(f'{_literal(name)}:{{"capacity":%d,"used":%d}}' for _, name in offers[provider])
        text = f'"%s":{{"resources":{{{resources}}}'
        blanks += [
            provider,
            *(at for first, _ in offers[provider] for at in (first, first + len(layout.slots))),
        ]
        if version >= (1, 17):
            text += f',"traits":{_literal(sorted(layout.traits[provider], key=_custom_last))}'
        if version >= (1, 29):
            parent = layout.parents[provider]
            text += (
                ',"parent_provider_uuid":'
                + ("null" if parent is None else '"%s"')
                + ',"root_provider_uuid":"%s"'
            )
            blanks += [0] if parent is None else [parent, 0]
        entries.append(text + "}")
    return _Template(",".join(entries), operator.itemgetter(*blanks))


def _custom_last(trait: str) -> tuple[bool, str]:
    return trait.startswith("CUSTOM_"), trait


_encode = json.JSONEncoder(separators=(",", ":")).encode


def _literal(value: object) -> str:
    return _encode(value).replace("%", "%%")
