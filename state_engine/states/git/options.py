"""git.config_set and git.config_unset."""

import os
import re
from dataclasses import dataclass
from functools import partial

from state_engine.arguments import Texts, Word
from state_engine.files.values import AbsolutePath, regex
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed
from state_engine.states.git.latest import git_shell


@dataclass(kw_only=True, eq=False, repr=False)
class _Option(State):
    ignored = ("output_encoding",)

    name: Word
    repo: AbsolutePath | None = None
    global_: bool = False
    user: Word | None = None

    def __post_init__(self) -> None:
        if not (self.repo or self.global_):
            raise ValueError("Give 'repo', or 'global: true'.")

    def command(self) -> list[str]:
        return (
            ["git", "config", "--global"]
            if self.global_
            else ["git", "-C", str(self.repo), "config", "--local"]
        )

    def settings(self, context: Context) -> dict[str, list[str]]:
        shell = git_shell(context, self.user)
        if self.repo and not self.global_ and not context.forecast.entry(self.repo):
            raise Missing(f"The repository {self.repo} does not exist")

        def read() -> dict[str, list[str]]:
            if not shell.can_start() or not os.path.exists(self.repo or "/"):  # noqa: PTH110
                return {}
            found: dict[str, list[str]] = {}
            # NUL, which ends each entry, arrives as the replacement character.
            for entry in filter(None, shell.ask(*self.command(), "--list", "--null").stdout.split("\ufffd")):
                found.setdefault(entry.partition("\n")[0], []).append(entry.partition("\n")[2])
            return found

        return context.forecast.fact(("git", self.user, *self.command()), read)

    def change(
        self, context: Context, old: dict[str, list[str]], new: dict[str, list[str]]
    ) -> Plan | Outcome:
        draft = context.draft()
        run = partial(draft.run, *self.command(), shell=git_shell(context, self.user))
        for key, values in new.items():
            if values != old.get(key, []):
                run(*(["--replace-all", "--", key, values[0]] if values else ["--unset-all", key]))
                for value in values[1:]:
                    run("--add", "--", key, value)
                draft.changes[key] = {"old": old.get(key), "new": values or None}
        draft.assume(("git", self.user, *self.command()), old | new)
        return draft.plan(f"update git's {self.name}", otherwise=f"git's {self.name} is already as declared")


@dataclass(kw_only=True, eq=False, repr=False)
class ConfigSet(_Option):
    value: str | bool | None = None
    multivar: Texts = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.value is None) == (not self.multivar):
            raise ValueError("Give either 'value' or 'multivar'.")

    def plan(self, context: Context) -> Plan | Outcome:
        # git keeps the case of a subsection only.
        key = re.sub(r"^[^.]*|[^.]*$", lambda part: part[0].lower(), self.name)
        values = self.multivar[0].split(",") if len(self.multivar) == 1 else list(self.multivar)
        return self.change(context, self.settings(context), {key: values or [str(self.value)]})


@dataclass(kw_only=True, eq=False, repr=False)
class ConfigUnset(_Option):
    value_regex: str = ""
    all: bool = False

    def plan(self, context: Context) -> Plan | Outcome:
        old, key, value = self.settings(context), regex(self.name, re.IGNORECASE), regex(self.value_regex)
        new = {
            each: [one for one in old[each] if not value.search(one)] for each in old if key.fullmatch(each)
        }
        if not self.all and any(len(old[each]) - len(kept) > 1 for each, kept in new.items()):
            raise StateFailed(f"More than one value of {self.name} matches, and all is not set")
        return self.change(context, old, new)
