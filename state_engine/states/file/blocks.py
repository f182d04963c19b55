"""The states that keep a piece of text in a file which something else owns."""

import re
from dataclasses import dataclass, replace

from state_engine.arguments import Texts
from state_engine.errors import Missing
from state_engine.files.access import Access
from state_engine.files.forecast import Kind
from state_engine.files.sources import Sourced, Urls
from state_engine.files.values import AbsolutePath, lines_of, regex
from state_engine.plugin import Context, Outcome, StateFailed
from state_engine.states.file.edits import Edit, Suffix, with_line_end


@dataclass(kw_only=True, eq=False, repr=False)
class _Pieces(Edit, Sourced):
    name: AbsolutePath
    sources: Urls = ()
    source_hashes: Texts = ()

    def __post_init__(self) -> None:
        if self.source and self.sources:
            raise ValueError("Give only one of 'source' and 'sources'.")

    def from_sources(self, context: Context) -> list[str]:
        """These states render their sources with Jinja unless told otherwise."""
        hashes = iter(self.source_hashes)
        choices: list[Urls] = [
            (url._replace(checksum=url.checksum or next(hashes, "")),) for url in self.sources
        ]
        reader = replace(self, template=self.template or "jinja")
        reader.extra = self.extra
        return [
            reader.rendered(context, self.find(context, urls)) for urls in choices or [self.source] if urls
        ]


@dataclass(kw_only=True, eq=False, repr=False)
class Append(_Pieces):
    text: Texts = ()
    makedirs: bool = False
    ignore_whitespace: bool = True
    backup: Suffix = ""

    def when_missing(self, context: Context) -> Outcome | Access:
        folder = self.name.rpartition("/")[0] or "/"
        if not (self.makedirs or context.forecast.is_a(folder, Kind.DIRECTORY)):
            raise Missing(f"The directory {folder} does not exist, and makedirs is not set")
        return Access()

    def pieces(self, context: Context) -> list[str]:
        return [with_line_end(each) or "\n" for each in self.from_sources(context) or self.text]

    def absent_from(self, text: str, pieces: list[str]) -> str:
        def plain(lines: str) -> str:
            if not self.ignore_whitespace:
                return f"\n{with_line_end(lines)}"
            words = (line.split() for line in lines_of(lines))
            return "\n" + "".join(f"{' '.join(line)}\n" for line in words if line)

        # A comment after the wanted text does not make it another line.
        present = plain(text) + plain(re.sub(r"(?<=\S)[ \t]+#.*", "", text)) * self.ignore_whitespace
        absent = [each for each in pieces if each.strip() and plain(each) not in present]
        # A blank line goes along with what it sets apart, and is no change by itself.
        return "".join(each for each in pieces if each in absent or not each.strip()) if absent else ""

    def edited(self, context: Context, text: str) -> str:
        absent = self.absent_from(text, self.pieces(context))
        return with_line_end(text) + absent if absent else text


@dataclass(kw_only=True, eq=False, repr=False)
class Prepend(Append):
    header: bool = False

    def edited(self, context: Context, text: str) -> str:
        pieces = self.pieces(context)
        if not self.header:
            return self.absent_from(text, pieces) + text
        return text if with_line_end(text).startswith("".join(pieces)) else "".join(pieces) + text


@dataclass(kw_only=True, eq=False, repr=False)
class BlockReplace(_Pieces):
    marker_start: str = "#-- start managed zone --"
    marker_end: str = "#-- end managed zone --"
    content: str = ""
    append_if_not_found: bool = False
    prepend_if_not_found: bool = False
    insert_before_match: str | None = None
    insert_after_match: str | None = None
    append_newline: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        matches = [regex(each) for each in (self.insert_before_match, self.insert_after_match) if each]
        if self.append_if_not_found + self.prepend_if_not_found + len(matches) > 1:
            raise ValueError(
                "Give only one of 'append_if_not_found', 'prepend_if_not_found', "
                "'insert_before_match' and 'insert_after_match'."
            )
        if not (self.marker_start.strip() and self.marker_end.strip()):
            raise ValueError("The markers cannot be empty.")

    def edited(self, context: Context, text: str) -> str:
        body = self.content + "".join(self.from_sources(context))
        if self.append_newline or (self.append_newline is None and body != with_line_end(body)):
            body += "\n"
        if self.marker_end in body:
            raise StateFailed(f"The content holds the end marker {self.marker_end!r}")
        start, end = re.escape(self.marker_start), re.escape(self.marker_end)
        zone = re.compile(rf"({start}[^\n]*\n)(?:[^\n]*\n)*?([^\n]*?)({end})")

        def filled(found: re.Match[str]) -> str:
            indent = found[2] if found[2].isspace() and body == with_line_end(body) else ""
            return found[1] + body + indent + found[3]

        new, zones = zone.subn(filled, text)
        if self.marker_start in zone.sub("", text):
            raise StateFailed(f"{self.name} has {self.marker_start!r} without {self.marker_end!r} after it")
        return new if zones else self._with_new_zone(text, f"{self.marker_start}\n{body}{self.marker_end}\n")

    def _with_new_zone(self, text: str, zone: str) -> str:
        if self.prepend_if_not_found:
            return zone + text
        if self.append_if_not_found:
            return with_line_end(text) + zone
        if not (anchor := self.insert_before_match or self.insert_after_match):
            raise StateFailed(f"{self.name} has no line with {self.marker_start!r}; set append_if_not_found")
        text = with_line_end(text)
        if not (found := regex(anchor).search(text)):
            raise StateFailed(f"No line of {self.name} matches {anchor!r}")
        at = (
            text.rfind("\n", 0, found.start()) if self.insert_before_match else text.find("\n", found.start())
        )
        return text[: at + 1] + zone + text[at + 1 :]
