"""Reading text files as people's editors save them."""

import codecs
import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from rackwright_common.errors import SetupError

_LARGEST = 16 * 1024 * 1024
_NUMBERS = {
    "tag:yaml.org,2002:int": re.compile(r"^-?(0|[1-9][0-9]{0,17})$"),
    "tag:yaml.org,2002:float": re.compile(r"^-?(0|[1-9][0-9]*)\.([0-9]*[1-9]|0)$"),
}


def read_text(path: Path) -> str:
    """The file's text with no byte-order mark and with plain line ends. UTF-16 needs its mark."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from error
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _PlainLoader(yaml.SafeLoader):
    """YAML 1.1 reads 52:54:00:12:34:56 as a number in base 60, 0123 as octal and 2024-01-02 as a date."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [
            (tag, _NUMBERS.get(tag, pattern)) for tag, pattern in resolvers if not tag.endswith("timestamp")
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        if len(set(keys)) < len(keys):
            twice = next(key for key, count in Counter(keys).items() if count > 1)
            raise yaml.MarkedYAMLError(problem=f"{twice[:80]} is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    """YAML or JSON, as plain JSON values. No message quotes a line, since it may hold a password."""
    text = read_text(path)
    with suppress(ValueError, RecursionError):  # YAML refuses the tabs that JSON allows.
        return json.loads(text)
    try:
        document, pieces, size = yaml.load(text, _PlainLoader), [], 0
        for piece in json.JSONEncoder(default=str).iterencode(document):
            pieces.append(piece)
            if (size := size + len(piece)) > _LARGEST:  # Aliases can multiply a small file.
                raise SetupError(f"{path} stands for more than {_LARGEST} bytes.")
        return json.loads("".join(pieces))
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SetupError(f"{path}{line}: this is not valid YAML or JSON: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        raise SetupError(f"{path} is not YAML or JSON that holds plain data.") from None
