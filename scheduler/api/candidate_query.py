"""Reading the query of GET /allocation_candidates."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from rackwright_common.errors import Invalid
from rackwright_common.http.versions import Since, Version, first_versions
from scheduler.api import group_arguments
from scheduler.api.dialect import BAD_QUERY
from scheduler.api.schemas import Schema, problem, unexpected
from scheduler.candidates.query import Group, Query
from scheduler.decisions import ANY, Labels

MAX_GROUPS = 128
_PARTS = ("resources", "required", "member_of", "in_tree")
_NUMBER, _WORD = "[1-9][0-9]*", "[a-zA-Z0-9_-]{1,64}"
_KEYS = {suffix: re.compile(f"({'|'.join(_PARTS)})({suffix})?") for suffix in (_NUMBER, _WORD)}


def _policy(text: str) -> str:
    if text not in ("none", "isolate"):
        raise problem("enum", f"{text[:80]!r} is not one of ['none', 'isolate']")
    return text


class CandidateQuery(Schema):
    """From 1.25 the first four may also have a suffix, which names a group."""

    model_config = ConfigDict(extra="allow")

    resources: list[str] = Field(default=[])
    required: Annotated[list[str], Since(1, 17)] = Field(default=[])
    member_of: Annotated[list[str], Since(1, 21)] = Field(default=[])
    in_tree: Annotated[list[str], Since(1, 31)] = Field(default=[])
    limit: Annotated[list[Annotated[str, Field(pattern=r"^[1-9][0-9]*$")]], Since(1, 16)] = Field(default=[])
    group_policy: Annotated[list[Annotated[str, AfterValidator(_policy)]], Since(1, 25)] = Field(default=[])
    root_required: Annotated[list[str], Since(1, 35)] = Field(default=[])
    same_subtree: Annotated[list[str], Since(1, 36)] = Field(default=[])

    @classmethod
    def check_name(cls, name: str, version: Version) -> None:
        if version < (1, 25):
            if name not in cls.model_fields and name.startswith(_PARTS):
                raise unexpected(name, f" A suffix needs version 1.25; the request has {version}")
            super().check_name(name, version)
            return
        suffix = _WORD if version >= (1, 33) else _NUMBER
        field = found[1] if (found := _KEYS[suffix].fullmatch(name)) else name
        if field not in cls.model_fields or (first := first_versions(cls).get(field, version)) > version:
            patterns = ", ".join(f"'^{part}({suffix})?$'" for part in _PARTS)
            note = f". It needs version {first}" if field in cls.model_fields else ""
            raise problem(
                "additionalProperties", f"'{name[:120]}' does not match any of the regexes: {patterns}{note}"
            )

    def read(self, version: Version) -> Query:
        if version < (1, 25) and not self.resources:
            raise Invalid(f"{BAD_QUERY}: 'resources' is a required property.")
        root_traits = _root_traits(self.root_required)
        subtrees = tuple(frozenset(map(str.strip, value.split(","))) for value in self.same_subtree)
        groups = self._groups(version)
        if version >= (1, 36):
            _check_subtrees(groups, subtrees)
        else:
            _check_orphans(groups)
        _check_traits(groups)
        if not self.group_policy and len(groups.keys() - {""}) > 1:
            raise Invalid(
                'The "group_policy" parameter is required when specifying '
                'more than one "resources{N}" parameter.'
            )
        limit = int(self.limit[0][:18]) if self.limit else None
        return Query(
            groups, self.group_policy[:1] == ["isolate"], subtrees, root_traits, version >= (1, 29), limit
        )

    def _groups(self, version: Version) -> dict[str, Group]:
        given: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name, values in self:
            if values and (part := next((each for each in _PARTS if name.startswith(each)), None)):
                given[name.removeprefix(part)][part] = values
        if max(len(given), len(self.same_subtree)) > MAX_GROUPS:
            raise Invalid(
                f"This query is too complex: it may have at most {MAX_GROUPS} groups.", code="too_complex"
            )
        return {
            suffix: group_arguments.group(
                version,
                _last(parts["resources"]),
                parts["required"],
                parts["member_of"],
                _last(parts["in_tree"]),
            )
            for suffix, parts in given.items()
        }


def _last(values: Sequence[str]) -> str | None:
    return values[-1] if values else None


def _root_traits(values: Sequence[str]) -> Labels:
    if len(values) > 1:
        raise Invalid(
            "Query parameter 'root_required' may be specified only once.", code="query.duplicate_key"
        )
    traits = group_arguments.traits(values, Version(1, 39)) if values else ANY
    if both := group_arguments.contradictions(traits):
        message = f"Conflicting required and forbidden traits found in root_required: {', '.join(both)}"
        raise Invalid(message, code="query.bad_value")
    return traits


def _check_subtrees(groups: Mapping[str, Group], subtrees: Sequence[frozenset[str]]) -> None:
    named = frozenset().union(*subtrees)
    empty = [suffix for suffix, group in groups.items() if not group.resources]
    if "" in named:
        raise Invalid(
            "Empty string (unsuffixed group) can not be specified in `same_subtree`.", code="query.bad_value"
        )
    if len(empty) == len(groups):
        raise Invalid(
            "There must be at least one resources or resources[$S] parameter.", code="query.missing_value"
        )
    if loose := [suffix for suffix in empty if suffix not in named]:
        message = (
            f"Resourceless suffixed group request should be specified in `same_subtree` query param: {loose}."
        )
        raise Invalid(message, code="query.bad_value")
    if unknown := sorted(named - groups.keys()):
        message = (
            "Real suffixes should be specified in `same_subtree`: "
            f"{unknown[:20]} are not among {list(groups)}."
        )
        raise Invalid(message, code="query.bad_value")


def _check_orphans(groups: Mapping[str, Group]) -> None:
    empty = {suffix: group for suffix, group in groups.items() if not group.resources}
    for kind, keys in (
        ("traits", [f"required{suffix}" for suffix, group in empty.items() if group.traits]),
        ("member_of", [f"member_of{suffix}" for suffix, group in empty.items() if group.aggregates]),
    ):
        if keys:
            raise Invalid(
                f"All {kind} parameters must be associated with resources. "
                f"Found the following orphaned {kind} keys: {', '.join(keys)}"
            )
    if empty:
        raise Invalid("All request groups must specify resources.")
    if not groups:
        raise Invalid("At least one request group (`resources` or `resources{$S}`) is required.")


def _check_traits(groups: Mapping[str, Group]) -> None:
    found = [
        f"required{suffix}: ({names})"
        for suffix, group in groups.items()
        for names in group_arguments.contradictions(group.traits)
    ]
    if found:
        raise Invalid(
            "Conflicting required and forbidden traits found in the following traits keys: "
            f"{', '.join(found)}"
        )
