"""The states that change matching text in a file which something else owns."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any

from state_engine.files.access import Access
from state_engine.files.content import HIDDEN_DIFF
from state_engine.files.values import AbsolutePath, Encoding, regex
from state_engine.nested import as_list
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed


def _suffix(value: Any) -> str:
    if not isinstance(value, str | bool) or "/" in str(value):
        raise ValueError("it must be a suffix such as .bak, or false.")
    return ".bak" if value is True else value or ""


def _flags(value: Any) -> int:
    try:
        flags = (each if isinstance(each, int) else re.RegexFlag[each.upper()] for each in as_list(value))
        return reduce(or_, flags, 0)
    except (KeyError, AttributeError):
        raise ValueError("it must be a list of flags such as IGNORECASE, MULTILINE and DOTALL.") from None


Suffix = Annotated[str, _suffix]


def with_line_end(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"


@dataclass(kw_only=True, eq=False, repr=False)
class Edit(State):
    name: AbsolutePath
    backup: Suffix = ".bak"
    show_changes: bool = True
    encoding: Encoding = "utf-8"

    @abstractmethod
    def edited(self, context: Context, text: str) -> str:
        """Gets and gives text without a byte order mark and with LF; the file keeps its own kind."""

    def when_missing(self, context: Context) -> Outcome | Access:
        """The end of the state, or the access that the file is to be made with."""
        raise Missing(f"{self.name} does not exist")

    def sees_carriage_returns(self) -> bool:
        return False

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        old = draft.read(self.name, self.encoding)
        access = self.when_missing(context) if old is None else Access()
        if isinstance(access, Outcome):
            return access
        text = old or ""
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        is_crlf = text.count("\r\n") == text.count("\n") > 0 and not self.sees_carriage_returns()
        end = "\r\n" if is_crlf else "\n"
        new = mark + self.edited(context, text.removeprefix(mark).replace(end, "\n")).replace("\n", end)
        diff = draft.rewrite(self.name, new, access, encoding=self.encoding, backup=self.backup)
        draft.changes["diff"] = diff if self.show_changes else HIDDEN_DIFF
        return draft.plan(f"edit {self.name}", otherwise=f"{self.name} needs no change")


@dataclass(kw_only=True, eq=False, repr=False)
class Replace(Edit):
    ignored = ("bufsize",)

    pattern: str
    repl: str
    count: int = 0
    flags: Annotated[int, _flags] = re.MULTILINE
    append_if_not_found: bool = False
    prepend_if_not_found: bool = False
    not_found_content: str | None = None
    ignore_if_missing: bool = False
    backslash_literal: bool = False

    def __post_init__(self) -> None:
        if self.append_if_not_found and self.prepend_if_not_found:
            raise ValueError("Give only one of 'append_if_not_found' and 'prepend_if_not_found'.")
        try:
            self._replaced("")
        except (re.error, IndexError) as error:
            raise ValueError(f"'repl' cannot be used: {error}. Is 'backslash_literal' meant?") from None

    def _replaced(self, text: str) -> tuple[str, int]:
        repl = self.repl.replace("\\", "\\\\") if self.backslash_literal else self.repl
        return regex(self.pattern, self.flags).subn(repl, text, self.count)

    def sees_carriage_returns(self) -> bool:
        return "\\r" in self.pattern or "\r" in self.pattern

    def when_missing(self, context: Context) -> Outcome | Access:
        if self.ignore_if_missing:
            return Outcome(f"{self.name} does not exist")
        return super().when_missing(context)

    def edited(self, context: Context, text: str) -> str:
        new, found = self._replaced(text)
        addition = self.repl if self.not_found_content is None else self.not_found_content
        if found or f"\n{addition.rstrip(chr(10))}\n" in f"\n{text}\n":
            return new
        if self.prepend_if_not_found:
            return f"{addition}\n{text}"
        return f"{with_line_end(text)}{addition}\n" if self.append_if_not_found else text


@dataclass(kw_only=True, eq=False, repr=False)
class Comment(Edit):
    regex: str
    char: str = "#"
    ignore_missing: bool = False

    def __post_init__(self) -> None:
        self.patterns()

    def patterns(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        """For the lines that are in force, and for those that are commented out."""
        flags, bare = re.findall(r"(\(\?[a-zA-Z]+\))?\^?(.*)", self.regex, re.DOTALL)[0]
        char = re.escape(self.char)
        active = regex(rf"{flags}(?![ \t]*{char})(?:{bare})")
        return active, regex(rf"{flags}([ \t]*)(?:{char})+([ \t]*(?:{bare}))")

    def edited(self, context: Context, text: str) -> str:
        active, commented = self.patterns()
        lines = text.split("\n")
        last = [] if lines[-1] else [lines.pop()]
        known = (active.match(line) or active.match(line.lstrip()) or commented.match(line) for line in lines)
        if not (self.ignore_missing or any(known)):
            raise StateFailed(f"No line of {self.name} starts with a match for {self.regex!r}")
        return "\n".join([*(self.turned(line, active, commented) for line in lines), *last])

    def turned(self, line: str, active: re.Pattern[str], commented: re.Pattern[str]) -> str:
        return self.char + line if active.match(line) else line


class Uncomment(Comment):
    def turned(self, line: str, active: re.Pattern[str], commented: re.Pattern[str]) -> str:
        found = commented.match(line)
        return found[1] + line[found.start(2) :] if found else line
