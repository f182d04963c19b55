"""One line of apt's sources.list."""

import re
from typing import NamedTuple

_LINE = re.compile(r"\s*(#*)\s*(deb|deb-src)\s+(?:\[([^]]*)\]\s*)?(\S+:\S+)\s+([^\s#]+)([^#]*)(#.*)?")


class AptSource(NamedTuple):
    disabled: bool
    kind: str
    options: dict[str, str]
    address: str
    suite: str
    components: tuple[str, ...]

    @classmethod
    def read(cls, line: str) -> "AptSource | None":
        if not (found := _LINE.fullmatch(line)):
            return None
        options = dict(each.partition("=")[::2] for each in (found[3] or "").split())
        return cls(bool(found[1]), found[2], options, found[4].rstrip("/"), found[5], tuple(found[6].split()))

    def is_like(self, other: "AptSource | None") -> bool:
        if not other or (self.kind, self.address, self.suite) != (other.kind, other.address, other.suite):
            return False
        return not (self.components and set(self.components).isdisjoint(other.components))

    def __str__(self) -> str:
        options = " ".join(f"{key}={value}" for key, value in self.options.items())
        words = ("#" * self.disabled, self.kind, options and f"[{options}]", self.address, self.suite)
        return " ".join(filter(None, (*words, *self.components)))
