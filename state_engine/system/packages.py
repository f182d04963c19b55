"""What the package states and functions need from a package manager."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from state_engine.errors import StateFailed

if TYPE_CHECKING:
    from state_engine.minion import Minion


class Installed(NamedTuple):
    versions: Mapping[str, str]
    # The other names that installed packages answer to.
    provided: frozenset[str]
    # Removed, with their configuration still there.
    leftovers: frozenset[str] = frozenset()


class Choices(NamedTuple):
    """How to install."""

    fromrepo: str | None = None
    skip_verify: bool = False
    recommends: bool | None = None
    reinstall: bool = False
    new_configuration: bool = False
    enablerepo: tuple[str, ...] = ()
    disablerepo: tuple[str, ...] = ()


class PackageManager(ABC):
    """Every query is one command, however many packages it is about."""

    suffix: str

    def __init__(self, minion: "Minion") -> None:
        self.minion = minion

    def installed(self) -> Installed:
        return self.minion.remember("packages", self._read_installed)

    def held(self) -> frozenset[str]:
        return self.minion.remember("held packages", self._read_held)

    def refresh(self, *, again: bool = False) -> None:
        """Once in a run, and again after a repository has changed."""
        if again or not self.minion.context.get("pkg.refreshed"):
            self._refresh()
            self.minion.context["pkg.refreshed"] = True
            self.minion.forget()

    @abstractmethod
    def plain_name(self, name: str) -> str:
        """Without this machine's own architecture."""

    @abstractmethod
    def compare(self, left: str, right: str) -> int: ...

    @abstractmethod
    def available(self, names: Collection[str], choices: Choices) -> dict[str, list[str]]:
        """The versions on offer, first the one that would be chosen."""

    @abstractmethod
    def identify(self, path: str) -> tuple[str, str]:
        """The name and version of a package file."""

    @abstractmethod
    def install(
        self, versions: Mapping[str, str | None], files: Collection[str], choices: Choices
    ) -> None: ...

    @abstractmethod
    def remove(self, names: Collection[str], *, purge: bool) -> None: ...

    @abstractmethod
    def hold(self, names: Collection[str], *, held: bool) -> None: ...

    @abstractmethod
    def _read_installed(self) -> Installed: ...

    @abstractmethod
    def _read_held(self) -> frozenset[str]: ...

    @abstractmethod
    def _refresh(self) -> None: ...


def package_manager(minion: "Minion") -> PackageManager:
    family = minion.grains.get("os_family")
    if family == "Debian":
        from state_engine.system.apt import Apt

        return Apt(minion)
    if family == "RedHat":
        from state_engine.system.dnf import Dnf

        return Dnf(minion)
    raise StateFailed(f"Packages are managed with apt or dnf, and the grain os_family is {family!r}")
