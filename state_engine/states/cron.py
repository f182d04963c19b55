"""The states that keep jobs and variables in a user's crontab, marked as Salt marks them."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from hashlib import sha256

from state_engine.arguments import Line, Word
from state_engine.files.values import lines_of, text_of
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed
from state_engine.system import accounts

_TAG = "# Lines below here are managed by Salt, do not edit"
_MARK = "SALT_CRON_IDENTIFIER:"
_JOB = re.compile(r"(#DISABLED#)?\s*(@\w+|[\d*][^\s=]*(?:\s+\S+){4})\s+(.*)")
_RANGES = {"minute": (0, 59), "hour": (0, 23), "daymonth": (1, 28), "month": (1, 12), "dayweek": (0, 6)}


@dataclass(kw_only=True, eq=False, repr=False)
class _Crontab(State):
    name: Line
    user: Word = "root"

    @abstractmethod
    def edited(self, context: Context, managed: list[str]) -> list[str]:
        """Gets and gives the lines below the tag."""

    def _read(self, context: Context) -> list[str]:
        if not accounts.read_user(self.user):
            return []
        answer = context.minion.shell.ask("crontab", "-u", self.user, "-l")
        if answer.retcode and "no crontab" not in answer.stderr:
            raise StateFailed(f"The crontab of {self.user} cannot be read: {answer.complaint}")
        return lines_of(answer.stdout)

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        accounts.existing_user(context, self.user)
        lines = context.forecast.fact(("crontab", self.user), lambda: self._read(context))
        start = lines.index(_TAG) if _TAG in lines else len(lines)
        if (managed := self.edited(context, lines[start + 1 :])) != lines[start + 1 :]:
            lines = [*lines[:start], _TAG, *managed]
            draft.run("crontab", "-u", self.user, "-", stdin=text_of(lines))
            draft.assume(("crontab", self.user), lines)
            draft.changes[self.user] = self.name
        return draft.plan(
            f"update the crontab of {self.user}", otherwise="The crontab is already as declared"
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(_Crontab):
    ignored = (*_RANGES, "special", "comment")

    identifier: Line | None = None

    def place(self, lines: list[str]) -> slice:
        """Of the job with its comment, or the end. A job without an identifier is known by its command."""
        start = 0
        for number, line in enumerate(lines):
            if job := _JOB.fullmatch(line):
                identifier = "".join(lines[start:number]).partition(_MARK)[2].strip()
                unnamed = identifier in ("", "NO ID SET") and job[3].strip() == self.name.strip()
                if unnamed or identifier == (self.identifier or self.name).strip():
                    return slice(start, number + 1)
            if job or not line.startswith("#"):
                start = number + 1
        return slice(len(lines), len(lines))

    def edited(self, context: Context, managed: list[str]) -> list[str]:
        place = self.place(managed)
        return managed[: place.start] + managed[place.stop :]


@dataclass(kw_only=True, eq=False, repr=False)
class Present(Absent):
    ignored = ()

    minute: Word = "*"
    hour: Word = "*"
    daymonth: Word = "*"
    month: Word = "*"
    dayweek: Word = "*"
    special: Word | None = None
    comment: str = ""
    commented: bool = False

    def _time(self, context: Context, field: str, old: str) -> str:
        """A `random` time stays as it is, and a new one is the same in the dry run and the real one."""
        value: str = getattr(self, field).lower()
        if not re.fullmatch(r"random(:\d+)?|\d+:\d+", value):
            return value
        low, high = map(int, value.split(":")) if value[0].isdecimal() else _RANGES[field]
        seed = sha256(f"{context.minion.config.id} {self.identifier or self.name} {field}".encode()).digest()
        return old if old.isdecimal() else str(low + int.from_bytes(seed) % max(high - low + 1, 1))

    def edited(self, context: Context, managed: list[str]) -> list[str]:
        place = self.place(managed)
        job = _JOB.fullmatch(managed[place][-1]) if managed[place] else None
        old = (job[2].split() if job else []) + [""] * 5
        when = self.special or " ".join(
            self._time(context, *each) for each in zip(_RANGES, old, strict=False)
        )
        heading = f"{self.comment.rstrip()} {_MARK}{self.identifier or self.name}".strip()
        lines = [
            *(f"# {line}" for line in heading.split("\n")),
            f"{'#DISABLED#' * self.commented}{when} {self.name}",
        ]
        same = [line.split() for line in lines] == [line.split() for line in managed[place]]
        return managed if same else managed[: place.start] + lines + managed[place.stop :]


@dataclass(kw_only=True, eq=False, repr=False)
class EnvAbsent(_Crontab):
    name: Word

    def edited(self, context: Context, managed: list[str]) -> list[str]:
        return [line for line in managed if line.partition("=")[0].strip() != self.name]


@dataclass(kw_only=True, eq=False, repr=False)
class EnvPresent(EnvAbsent):
    value: Line = ""

    def edited(self, context: Context, managed: list[str]) -> list[str]:
        setting, others = f"{self.name}=" + (self.value or '""'), super().edited(context, managed)
        # A variable counts only for the jobs below it.
        return managed if setting in managed and len(managed) == len(others) + 1 else [setting, *others]


STATES = {"present": Present, "absent": Absent, "env_present": EnvPresent, "env_absent": EnvAbsent}
