"""Plug-ins: one module each in a folder of ours, or an entry point of another package."""

import logging
import pkgutil
from collections.abc import Iterable, Iterator
from importlib import import_module, metadata
from typing import Generic, TypeVar

from rackwright_common.errors import SetupError, did_you_mean

LOG = logging.getLogger(__name__)
T = TypeVar("T")


class Plugins(Generic[T]):
    """Each module in `package` has a `NAME` and an `attribute`; each entry point in `group` is one."""

    def __init__(self, package: str, attribute: str, group: str) -> None:
        self._package, self._attribute, self._group = package, attribute, group

    def all(self) -> dict[str, T]:
        built_in = self._built_in()
        outside = sorted(metadata.entry_points(group=self._group).names - built_in.keys())
        return built_in | {name: self._outside(name) for name in outside}

    def each_that_loads(self) -> Iterator[tuple[str, T]]:
        """For plug-ins that nobody has asked for by name, where a broken one must not stop the others."""
        yield from (built_in := self._built_in()).items()
        for name in sorted(metadata.entry_points(group=self._group).names - built_in.keys()):
            try:
                yield name, self._outside(name)
            except SetupError as error:
                LOG.error("%s", error)

    def named(self, names: Iterable[str], option: str) -> dict[str, T]:
        """The plug-ins that a config option lists, in its order."""
        built_in, found = self._built_in(), {}
        for name in names:
            if name in built_in:
                found[name] = built_in[name]
            elif name in (outside := metadata.entry_points(group=self._group).names):
                found[name] = self._outside(name)
            else:
                known = sorted({*built_in, *outside})
                raise SetupError(
                    f"{option} names {name}, which is not one of {', '.join(known)}."
                    + did_you_mean(name, known)
                )
        return found

    def _built_in(self) -> dict[str, T]:
        listing = pkgutil.iter_modules(import_module(self._package).__path__)
        modules = [import_module(f"{self._package}.{entry.name}") for entry in listing]
        return {module.NAME: getattr(module, self._attribute) for module in modules}

    def _outside(self, name: str) -> T:
        try:
            plugin: T = metadata.entry_points(group=self._group)[name].load()
        except Exception as error:
            raise SetupError(f"The plug-in {name} in {self._group} does not load: {error}") from error
        return plugin
