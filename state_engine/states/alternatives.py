"""The states that choose among programs which share a name."""

import re
from dataclasses import dataclass, replace
from functools import partial

from state_engine.arguments import Word
from state_engine.files.values import AbsolutePath
from state_engine.plugin import Context, Missing, Outcome, Plan, State

_PROGRAM = "update-alternatives"


@dataclass
class _Group:
    priorities: dict[str, int]
    # The path that was set by hand, if any.
    chosen: str | None


def _read(context: Context, name: str) -> _Group:
    listing = context.minion.shell.ask(_PROGRAM, "--display", name).stdout
    paths = re.findall(r"^(/.*?) - (?:family \S+ )?priority (-?\d+)", listing, re.MULTILINE)
    current = re.search(r"link currently points to (.*)", listing)
    manual = "manual" in listing.partition("\n")[0].removeprefix(name)
    return _Group(
        {path: int(priority) for path, priority in paths}, current[1] if current and manual else None
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(State):
    name: Word

    def wanted(self, context: Context, old: _Group) -> tuple[_Group, list[str]]:
        """The group as declared, and the arguments that make it so."""
        if not old.priorities:
            raise Missing(f"There are no alternatives for {self.name}")
        return replace(old, chosen=None), ["--auto", self.name]

    def plan(self, context: Context) -> Plan | Outcome:
        draft, key = context.draft(), ("alternatives", self.name)
        old = context.forecast.fact(key, partial(_read, context, self.name))
        new, words = self.wanted(context, old)
        if new != old:
            draft.run(_PROGRAM, *words)
            draft.assume(key, new)
            draft.view.uncertain = True
            draft.changes |= {
                argument: value for argument, value in vars(self).items() if argument != "extra"
            }
        return draft.plan(
            f"update the alternatives for {self.name}", otherwise=f"{self.name} is already as declared"
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Set(Auto):
    path: AbsolutePath

    def wanted(self, context: Context, old: _Group) -> tuple[_Group, list[str]]:
        if self.path not in old.priorities:
            raise Missing(f"{self.path} is not installed as an alternative for {self.name}")
        current = old.chosen or max(old.priorities, key=old.priorities.__getitem__)
        new = old if current == self.path else replace(old, chosen=self.path)
        return new, ["--set", self.name, self.path]


class Remove(Set):
    def wanted(self, context: Context, old: _Group) -> tuple[_Group, list[str]]:
        others = {path: priority for path, priority in old.priorities.items() if path != self.path}
        new = _Group(others, None if old.chosen == self.path else old.chosen)
        return new, ["--remove", self.name, self.path]


@dataclass(kw_only=True, eq=False, repr=False)
class Install(Set):
    link: AbsolutePath
    priority: int

    def wanted(self, context: Context, old: _Group) -> tuple[_Group, list[str]]:
        if not context.forecast.entry(self.path):
            raise Missing(f"{self.path} does not exist")
        new = replace(old, priorities=old.priorities | {self.path: self.priority})
        return new, ["--install", self.link, self.name, self.path, str(self.priority)]


STATES = {"install": Install, "set": Set, "remove": Remove, "auto": Auto}
