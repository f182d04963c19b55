"""What the outcomes of its requisites mean for a state."""

from typing import NamedTuple

from state_engine.compiler.lowdata import Chunk
from state_engine.compiler.requisites import Edge, Group, Requisites
from state_engine.plugin import Outcome

_MOST_NAMED = 20


class Verdict(NamedTuple):
    # Set if the state must not run.
    held_back: Outcome | None = None
    watched: tuple[str, ...] = ()
    # A `prereq` with nothing to do satisfies `require_any`, which other skipped states do not.
    counts_as_run: bool = False


class _Tally(NamedTuple):
    failed: list[Chunk]
    changed: list[Chunk]
    all_failed: bool
    any_succeeded: bool
    any_pending: bool


FREE = Verdict()


class Conditions:
    def __init__(self) -> None:
        self.outcomes: dict[Chunk, Outcome] = {}
        self.looks: dict[Chunk, Outcome] = {}
        self.skipped: set[Chunk] = set()
        self._tallies: dict[tuple[Group, bool], _Tally] = {}

    def verdict(self, requisites: Requisites, *, dry: bool) -> Verdict:
        if not requisites:
            return FREE
        kinds = requisites.keys() - {"listen", "listen_in", *(["prerequired"] if dry else [])}
        tallies = {kind: self._tally(requisites[kind], kind == "prereq") for kind in sorted(kinds)}
        if failed := _blocking(tallies):
            names = dict.fromkeys(f"{each.declaration.sls}.{each.declaration.id}" for each in failed)
            return Verdict(Outcome(f"One or more requisite failed: {', '.join(names)}", result=False))
        changed = {kind: tally.changed for kind, tally in tallies.items()}
        watched = [*changed.get("watch", ()), *changed.get("watch_any", ())]
        if "prereq" in tallies and not tallies["prereq"].any_pending:
            return Verdict(Outcome("No changes detected"), counts_as_run=True)
        if reason := _reason_to_skip(tallies):
            return Verdict(Outcome(reason))
        return Verdict(None, tuple(f"{each.declaration.module}: {each.declaration.id}" for each in watched))

    def _tally(self, edges: list[Edge], looks: bool) -> _Tally:
        parts = [self._group_tally(edge.group, looks) for edge in edges]
        if len(parts) == 1:
            return parts[0]
        return _Tally(
            [chunk for part in parts for chunk in part.failed][:_MOST_NAMED],
            list(dict.fromkeys(chunk for part in parts for chunk in part.changed))[:_MOST_NAMED],
            all(part.all_failed for part in parts),
            any(part.any_succeeded for part in parts),
            any(part.any_pending for part in parts),
        )

    def _group_tally(self, group: Group, looks: bool) -> _Tally:
        if (group, looks) not in self._tallies:
            outcomes = {chunk: (self.looks if looks else self.outcomes)[chunk] for chunk in group.chunks}
            failed = [chunk for chunk, each in outcomes.items() if each.result is False]
            others = {chunk: each for chunk, each in outcomes.items() if each.result is not False}
            self._tallies[group, looks] = _Tally(
                failed[:_MOST_NAMED],
                [chunk for chunk, each in others.items() if each.changes][:_MOST_NAMED],
                not others,
                not self.skipped.issuperset(others),
                any(each.result is None for each in others.values()),
            )
        return self._tallies[group, looks]


def _blocking(tallies: dict[str, _Tally]) -> list[Chunk]:
    return [
        chunk
        for kind, tally in tallies.items()
        if not kind.startswith("on") and not (kind.endswith("_any") and tally.any_succeeded)
        for chunk in tally.failed
    ]


def _reason_to_skip(tallies: dict[str, _Tally]) -> str | None:
    """These comments are Salt's, because scripts and dashboards sort results by them."""
    for kind, tally in tallies.items():
        if kind.startswith("onfail") and not (tally.failed and (kind != "onfail_all" or tally.all_failed)):
            return "State was not run because onfail req did not change"
    onchanges = [tally for kind, tally in tallies.items() if kind.startswith("onchanges")]
    if onchanges and not any(tally.changed for tally in onchanges):
        return "State was not run because none of the onchanges reqs changed"
    return None
