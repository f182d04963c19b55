"""The states that install and remove packages."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from state_engine.arguments import Word, Words
from state_engine.files.content import Content, open_content
from state_engine.files.draft import in_the_past
from state_engine.files.forecast import Forecast
from state_engine.files.sources import Url, find_source, parse_url
from state_engine.nested import as_list
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed
from state_engine.system.packages import Choices, Installed, PackageManager, package_manager
from state_engine.system.versions import satisfies

# To apt, a dash at the end asks for removal.
_NAME = re.compile(r"\w[\w.+:~()/-]*(?<!-)")


def _by_name(value: Any) -> dict[str, Any]:
    pairs = [
        pair for each in as_list(value) for pair in (each.items() if isinstance(each, dict) else [(each, "")])
    ]
    for name, detail in pairs:
        if not _NAME.fullmatch(str(name)) or name is None:
            raise ValueError(f"{name!r} is not the name of a package.")
        if isinstance(detail, dict | list):
            raise ValueError(f"{name} must be followed by one value.")
    return {str(name): "" if detail is None else str(detail) for name, detail in pairs}


def _files(value: Any) -> dict[str, Url]:
    return {name: parse_url(source) for name, source in _by_name(value).items()}


def _listed(names: Any) -> str:
    return ", ".join(sorted(names))


@dataclass(kw_only=True, eq=False, repr=False)
class _Packages(State):
    ignored = ("normalize", "ignore_epoch", "skip_suggestions", "cache_valid_time", "resolve_capabilities")

    version: str = ""
    pkgs: Annotated[dict[str, str], _by_name] | None = None

    def __post_init__(self) -> None:
        if self.pkgs is None:
            self.pkgs = _by_name({self.name: self.version})

    def named(self, manager: PackageManager) -> dict[str, str]:
        return {manager.plain_name(name): version for name, version in (self.pkgs or {}).items()}

    def expected(self, context: Context, manager: PackageManager) -> Installed:
        return context.forecast.fact("packages", manager.installed)

    def change(
        self,
        manager: PackageManager,
        verb: str,
        predicted: dict[str, Any],
        act: Callable[[], object],
        after: Forecast,
    ) -> Plan:
        doing = f"{verb} {_listed(predicted)}"

        def apply() -> Outcome:
            before = manager.installed()
            try:
                act()
                comment, result = in_the_past(doing), True
            except StateFailed as error:  # A failure may come after some packages have changed.
                comment, result = str(error), False
            manager.minion.forget()
            now = manager.installed()
            changes = {
                name: {"old": before.versions.get(name, ""), "new": now.versions.get(name, "")}
                for name in sorted({*before.versions, *now.versions, *(before.leftovers - now.leftovers)})
                if before.versions.get(name) != now.versions.get(name) or name not in now.versions
            }
            # Holds and reinstallations show in no version.
            return Outcome(comment, (predicted if result else {}) | changes, result)

        # A package brings files, users and services that nobody can list beforehand.
        after.uncertain = True
        return Plan(f"Would {doing}", predicted, apply, after)


@dataclass(kw_only=True, eq=False, repr=False)
class Install(_Packages):
    unsupported = (
        "pkg_verify",
        "debconf",
        "downloadonly",
        "only_upgrade",
        "force_yes",
        "setopt",
        "disableexcludes",
    )

    sources: Annotated[dict[str, Url], _files] | None = None
    refresh: bool | None = None
    fromrepo: Word | None = None
    enablerepo: Words = ()
    disablerepo: Words = ()
    skip_verify: bool = False
    allow_updates: bool = False
    reinstall: bool = False
    install_recommends: bool | None = None
    force_conf_new: bool = False
    hold: bool | None = None
    update_holds: bool = False

    def __post_init__(self) -> None:
        if self.sources is not None:
            if self.pkgs:
                raise ValueError("Give only one of 'pkgs' and 'sources'.")
            self.pkgs = {}
        super().__post_init__()

    @property
    def _choices(self) -> Choices:
        return Choices(
            self.fromrepo,
            self.skip_verify,
            self.install_recommends,
            self.reinstall,
            self.force_conf_new,
            self.enablerepo,
            self.disablerepo,
        )

    def _refresh(self, manager: PackageManager) -> None:
        if self.refresh is not False:
            manager.refresh(again=bool(self.refresh))

    def _with_newest(self, manager: PackageManager, wanted: dict[str, str]) -> dict[str, str]:
        """Which version is the latest cannot be planned from an old index, so a dry run refreshes it too."""
        names = [name for name, version in wanted.items() if version == "latest"]
        if names:
            self._refresh(manager)
        offered = manager.available(names, self._choices)
        return wanted | {name: f">={offered[name][0]}" if offered.get(name) else "" for name in names}

    def _fits(self, manager: PackageManager, have: Installed, name: str, version: str) -> bool:
        if name not in have.versions or not version:
            return name in have.versions or (name in have.provided and not version)
        if self.allow_updates and version[0].isalnum() and "*" not in version:
            version = f">={version}"
        return satisfies(have.versions[name], version, manager.compare)

    def _package_files(self, context: Context, manager: PackageManager) -> dict[str, tuple[str, Content]]:
        files = {}
        for name, url in (self.sources or {}).items():
            content = find_source(context, (url,)).content
            found, version = _as_files(manager, [content], lambda paths: manager.identify(paths[0]))
            if found != manager.plain_name(name):
                raise StateFailed(f"{url} holds the package {found}, not {name}")
            files[found] = version, content
        return files

    def plan(self, context: Context) -> Plan | Outcome:
        manager = package_manager(context.minion)
        have, files = self.expected(context, manager), self._package_files(context, manager)
        wanted = self._with_newest(manager, self.named(manager)) | {
            name: each[0] for name, each in files.items()
        }
        due = {
            name: version
            for name, version in wanted.items()
            if self.reinstall or not self._fits(manager, have, name, version)
        }
        held = context.forecast.fact("held", manager.held) if due or self.hold is not None else frozenset()
        if (in_the_way := held & due.keys()) and not (self.update_holds or self.hold is False):
            raise StateFailed(f"{_listed(in_the_way)} is held, and update_holds is not set")
        to_hold = held if self.hold is None else held | wanted.keys() if self.hold else held - wanted.keys()
        if not due and to_hold == held:
            return Outcome(f"{_listed(wanted)} is already installed" if wanted else "No package is named")
        after = Forecast()
        versions = {name: re.sub(r"^[<>=]*|[,*].*", "", version) or "0" for name, version in due.items()}
        after.facts |= {"packages": have._replace(versions={**have.versions, **versions}), "held": to_hold}
        predicted = {
            name: {"old": "held" * (name in held), "new": "held" * (name in to_hold)}
            for name in to_hold ^ held
        }
        predicted |= {
            name: {"old": have.versions.get(name, ""), "new": version or "installed"}
            for name, version in due.items()
        }

        def act() -> None:
            if released := in_the_way | (held - to_hold):
                manager.hold(released, held=False)
            try:
                self._install(manager, due, {name: files[name][1] for name in due.keys() & files.keys()})
            finally:
                if pinned := (to_hold - (held - released)) & manager.installed().versions.keys():
                    manager.hold(pinned, held=True)

        return self.change(manager, "install" if due else "mark", predicted, act, after)

    def _install(self, manager: PackageManager, due: dict[str, str], files: Mapping[str, Content]) -> None:
        if not due:
            return
        if not (self.refresh and any(version == "latest" for version in self.named(manager).values())):
            self._refresh(manager)
        exact: dict[str, str | None] = dict.fromkeys(due.keys() - files.keys())
        offered = manager.available([name for name in exact if due[name]], self._choices)
        for name in filter(due.get, exact):
            fitting = (each for each in offered.get(name, ()) if satisfies(each, due[name], manager.compare))
            exact[name] = next(fitting, None)
            if not exact[name]:
                on_offer = ", ".join(offered.get(name, ())) or "none"
                raise StateFailed(f"No version of {name} matches {due[name]}; on offer: {on_offer}")
        try:
            _as_files(manager, list(files.values()), partial(manager.install, exact, choices=self._choices))
        finally:
            manager.minion.forget()
        if unmet := [name for name in due if not self._fits(manager, manager.installed(), name, due[name])]:
            raise StateFailed(
                f"The package manager reported no error, yet {_listed(unmet)} is not as declared"
            )


def _as_files(manager: PackageManager, contents: list[Content], use: Callable[[list[str]], Any]) -> Any:
    """Package managers tell a file from a name by its suffix, which a download lacks."""
    import shutil
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}{manager.suffix}") for number in range(len(contents))]
        for content, path in zip(contents, paths, strict=True):
            with open_content(content) as stream, path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        return use([str(path) for path in paths])


class Latest(Install):
    def named(self, manager: PackageManager) -> dict[str, str]:
        return dict.fromkeys(super().named(manager), "latest")


class Remove(_Packages):
    verb = "remove"

    def plan(self, context: Context) -> Plan | Outcome:
        manager = package_manager(context.minion)
        have, wanted, purge = self.expected(context, manager), self.named(manager), self.verb == "purge"
        due = {name for name in wanted if purge and name in have.leftovers}
        for name, version in wanted.items():
            if name in have.versions and (
                not version or satisfies(have.versions[name], version, manager.compare)
            ):
                due.add(name)
        if not due:
            return Outcome(f"{_listed(wanted)} is already absent" if wanted else "No package is named")
        after = Forecast()
        versions = {name: version for name, version in have.versions.items() if name not in due}
        after.facts["packages"] = have._replace(versions=versions, leftovers=have.leftovers - due)
        predicted = {name: {"old": have.versions.get(name, ""), "new": ""} for name in sorted(due)}
        return self.change(
            manager, self.verb, predicted, partial(manager.remove, sorted(due), purge=purge), after
        )


class Purge(Remove):
    verb = "purge"


STATES = {"installed": Install, "latest": Latest, "removed": Remove, "purged": Purge}
