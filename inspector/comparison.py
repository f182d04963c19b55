"""What changed in a machine between two inspections, and which machines differ from their siblings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from inspector import parts
from inspector.report import Report
from inventory_api import nodes, reports
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound

_RENUMBERED = ("accelerator", "PCI device")  # Taking one card out can shift the addresses of the rest.
_FEWEST_SIBLINGS = 3


@dataclass(frozen=True)
class Change:
    part: str
    which: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Outlier:
    node_uuid: str
    node_name: str | None
    group: str
    part: str
    has: str
    usual: str
    siblings_with_usual: int


def pair(conn: sa.Connection, node: Row, old: int | None, new: int | None) -> tuple[Row, Row]:
    """By default the last report and the one before it from the same source, which saw as much."""
    heads = {head.id: head for head in reports.heads(conn, node.uuid)}
    for number in (old, new):
        if number is not None and number not in heads:
            raise NotFound(
                f"Node {nodes.label(node)} has no report {number}. It has: "
                f"{', '.join(map(str, heads)) or 'none'}."
            )
    later = heads[new] if new else reports.latest(conn, node)
    earlier = [head for head in heads.values() if head.id < later.id]
    if not (old or earlier):
        raise NotFound(f"Node {nodes.label(node)} has no earlier report to compare with. Inspect it again.")
    alike = [head for head in earlier if head.source == later.source]
    return (heads[old] if old else (alike or earlier)[-1]), later


def changes(conn: sa.Connection, old: Row, new: Row) -> list[Change]:
    before, after = (
        parts.listed(Report.model_validate(raw), raw)
        for raw in (reports.content(conn, head) for head in (old, new))
    )
    return [
        change for kind in before if kind in after for change in _changed(kind, before[kind], after[kind])
    ]


def _changed(kind: str, before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Change]:
    differing = [key for key in sorted({*before, *after}) if before.get(key) != after.get(key)]
    if kind not in _RENUMBERED:
        yield from (Change(kind, key, before.get(key), after.get(key)) for key in differing)
        return
    had, has = Counter(before.values()), Counter(after.values())
    lost, gained = had - has, has - had
    for key in differing:
        old, new = (_take(counts, side.get(key)) for counts, side in ((lost, before), (gained, after)))
        if old or new:
            yield Change(kind, key, old, new)


def _take(counts: Counter[str], description: str | None) -> str | None:
    if description is None or not counts[description]:
        return None
    counts[description] -= 1
    return description


def outliers(conn: sa.Connection) -> tuple[int, list[Outlier]]:
    """Siblings have one model and one resource class. Also returns how many machines had enough of them."""
    groups: dict[str, list[tuple[Row, dict[str, str]]]] = defaultdict(list)
    for node in reports.summaries(conn):
        summary = node.summary or _summary_from_inventory(conn, node)
        group = ", ".join(filter(None, (summary.get(parts.MODEL, "unknown model"), node.resource_class)))
        groups[group].append((node, summary))
    found = []
    for group, members in groups.items():
        for part in sorted({part for _, summary in members for part in summary}):
            values = Counter(summary[part] for _, summary in members if part in summary)
            [(usual, count)] = values.most_common(1)
            if values.total() >= _FEWEST_SIBLINGS and 2 * count > values.total():
                odd = [
                    (node, summary[part]) for node, summary in members if summary.get(part, usual) != usual
                ]
                found += [Outlier(node.uuid, node.name, group, part, has, usual, count) for node, has in odd]
    compared = sum(len(members) for members in groups.values() if len(members) >= _FEWEST_SIBLINGS)
    return compared, sorted(found, key=lambda each: (each.node_name or each.node_uuid, each.part))


def _summary_from_inventory(conn: sa.Connection, node: Row) -> dict[str, str]:
    stored = reports.inventory(conn, node)
    raw = stored["plugin_data"] | {"inventory": stored["inventory"]}
    return parts.summary(Report.model_validate(raw), raw)
