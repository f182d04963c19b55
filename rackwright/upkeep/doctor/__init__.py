"""Checking a site from one of its server machines. Each finding says how to mend what it found."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    status: Literal["ok", "warning", "failed"]
    message: str
    advice: str = ""


def ok(message: str) -> Finding:
    return Finding("ok", message)
