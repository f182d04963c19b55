"""Traces each line of Jinja's output to the template line that wrote it.

Only an error needs this, so the template is then rendered a second time with markers in its text.
"""

import re
from collections.abc import Iterator

from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

# Template files cannot hold NUL: `read_text` refuses it.
_MARKER = re.compile(r"\x00([^\x00\n]*:\d+)\x00")


class MarkLines(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data":
                lines = enumerate(token.value.split("\n"), token.lineno)
                text = "\n".join(_mark(line, f"{stream.name}:{number}") for number, line in lines)
                yield Token(token.lineno, "data", text)
                continue
            if token.type == "variable_begin":
                yield Token(token.lineno, "data", f"\0{stream.name}:{token.lineno}\0")
            yield token


def _mark(line: str, origin: str) -> str:
    # The marker goes after the indentation, so that filters such as `trim` and `indent` act as before.
    words = line.lstrip()
    return f"{line.removesuffix(words)}\0{origin}\0{words}" if words else line


def unmarked(text: str) -> str:
    return _MARKER.sub("", text)


def line_origins(marked: str, plain: str, name: str) -> list[str]:
    """One `file:line` for each line of `plain`, or nothing if the markers changed how many there are."""
    if marked.count("\n") != plain.count("\n"):
        return []
    origins = []
    latest = f"{name}:1"
    for line in marked.split("\n"):
        found = _MARKER.findall(line) or [latest]
        origins.append(found[0])
        latest = found[-1]
    return origins
