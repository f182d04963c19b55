"""Converters for the arguments that describe files. Each raises ValueError with what is wrong."""

import re
from pathlib import Path
from typing import Any

from state_engine.roots import check_relative


def absolute_path(value: Any) -> Path:
    if not isinstance(value, str) or not value.startswith("/") or "\0" in value:
        raise ValueError("it must be an absolute path.")
    return Path(value)


def path_name(value: Any) -> str:
    absolute_path(value)
    return str(value)


def octal_mode(value: Any) -> int:
    digits = re.fullmatch(r"(?:0o|0*)([0-7]{1,4})", str(value))
    if not digits:
        raise ValueError("it must be octal digits, such as 0644.")
    return int(digits[1], 8)


def contents_text(value: Any) -> str:
    lines = value if isinstance(value, list) else [value]
    if any(isinstance(line, dict | list | None) for line in lines):
        raise ValueError("it must be text or a list of lines. Quote a line that holds ': '.")
    # An empty item gives no line, as in Salt, so that moving from Salt rewrites no file.
    return "".join(f"{line}\n" for item in lines for line in str(item).splitlines())


def salt_urls(value: Any) -> tuple[str, ...]:
    """The paths within the file roots."""
    urls = value if isinstance(value, list) else [value]
    if not urls or not all(isinstance(url, str) and url.startswith("salt://") for url in urls):
        raise ValueError("only salt:// sources are supported.")
    if any("?" in url for url in urls):
        raise ValueError("options after '?' are not supported.")
    paths = tuple(url.removeprefix("salt://").lstrip("/") for url in urls)
    for path in paths:
        check_relative(path)
    return paths


def template_engine(value: Any) -> str:
    if value != "jinja":
        raise ValueError("only jinja is supported.")
    return "jinja"
