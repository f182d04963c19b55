"""The `salt` object that templates call."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from jinja2 import StrictUndefined

from state_engine.errors import choices
from state_engine.nested import look_up, merged


class SaltFunctions:
    """Answers both `salt['grains.get']` and `salt.grains.get`, since Jinja tries items after attributes."""

    def __init__(self, functions: Mapping[str, Callable[..., Any]], prefix: str = "") -> None:
        self._functions = functions
        self._prefix = prefix

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._functions

    def __getitem__(self, name: str) -> Any:
        name = self._prefix + name
        if name in self._functions:
            return self._functions[name]
        if any(known.startswith(f"{name}.") for known in self._functions):
            return SaltFunctions(self._functions, f"{name}.")
        return StrictUndefined(hint=f"salt[{name!r}] is not supported.{choices(name, self._functions)}")


def salt_functions(grains: dict[str, Any], pillar: dict[str, Any]) -> SaltFunctions:
    def grains_get(key: str, default: Any = "", delimiter: str = ":") -> Any:
        return look_up(grains, key, default, delimiter)

    def pillar_get(key: str, default: Any = "", merge: bool = False, delimiter: str = ":") -> Any:
        value = look_up(pillar, key, default, delimiter)
        return merged(default, value) if merge else value

    def grains_filter_by(
        lookup_dict: Mapping[Any, Any],
        grain: str = "os_family",
        merge: Any = None,
        default: str = "default",
        base: str | None = None,
    ) -> Any:
        value = look_up(grains, grain, [])
        matches = (
            entry
            for each in (value if isinstance(value, list) else [value])
            for pattern, entry in lookup_dict.items()
            if fnmatchcase(str(each), str(pattern))
        )
        chosen = next(matches, None)
        if chosen is None:
            chosen = lookup_dict.get(default)
        if base in lookup_dict:
            chosen = lookup_dict[base] if chosen is None else merged(lookup_dict[base], chosen)
        if merge and not isinstance(merge, Mapping):
            raise TypeError("'merge' must be a mapping")
        return merged(chosen, merge) if merge else chosen

    return SaltFunctions(
        {"grains.get": grains_get, "grains.filter_by": grains_filter_by, "pillar.get": pillar_get}
    )
