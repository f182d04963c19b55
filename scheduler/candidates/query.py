"""A query for candidates, once it has been read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from scheduler.decisions import ANY, Labels


@dataclass(frozen=True)
class Group:
    """With a suffix, all of it comes from one provider. Without, each class may come from another."""

    resources: tuple[tuple[str, int], ...] = ()
    traits: Labels = ANY
    aggregates: Labels = ANY
    in_tree: str | None = None


@dataclass(frozen=True)
class Query:
    groups: Mapping[str, Group]  # By suffix.
    isolate: bool = False  # No two groups with a suffix use one provider.
    same_subtrees: tuple[frozenset[str], ...] = ()
    root_traits: Labels = ANY
    nested: bool = True  # Whether one candidate may use several providers of one tree.
    limit: int | None = None

    @property
    def totals(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for group in self.groups.values():
            totals.update(dict(group.resources))
        return totals
