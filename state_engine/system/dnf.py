"""Packages on Red Hat's systems and their kin."""

import re
from collections.abc import Collection, Mapping
from functools import cmp_to_key

from state_engine.system.packages import Choices, Installed, PackageManager
from state_engine.system.versions import compare_rpm

_VERSION = "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}"


def _repositories(choices: Choices) -> list[str]:
    if choices.fromrepo:
        return [f"--repo={choices.fromrepo}"]
    disabled = [f"--disablerepo={each}" for each in choices.disablerepo]
    return disabled + [f"--enablerepo={each}" for each in choices.enablerepo]


class Dnf(PackageManager):
    suffix = ".rpm"

    def compare(self, left: str, right: str) -> int:
        return compare_rpm(left, right)

    def plain_name(self, name: str) -> str:
        return name.removesuffix(".noarch").removesuffix(f".{self.minion.grains['cpuarch']}")

    def _dnf(self, *words: str) -> str:
        return self.minion.shell._replace(must_finish=True).check("dnf", "--quiet", "--assumeyes", *words)

    def _read_installed(self) -> Installed:
        fields = rf"--queryformat=%{{NAME}}.%{{ARCH}}\t{_VERSION}[\t%{{PROVIDENAME}}]\n"
        versions, provided = dict[str, str](), set[str]()
        for line in self.minion.shell.check("rpm", "--query", "--all", fields).splitlines():
            name, version, *provides = line.split("\t")
            # Kernels are installed side by side; the newest counts.
            if (name := self.plain_name(name)) not in versions or compare_rpm(version, versions[name]) > 0:
                versions[name] = version
            provided.update(provides)
        return Installed(versions, frozenset(provided - versions.keys()))

    def _read_held(self) -> frozenset[str]:
        # Without the versionlock plug-in nothing is held.
        listing = self.minion.shell.ask("dnf", "--quiet", "--cacheonly", "versionlock", "list").stdout
        pairs = re.findall(r"^(?:(\S+)-\d+:\S+|Package name: (\S+))$", listing, re.MULTILINE)
        return frozenset(old or new for old, new in pairs)

    def _refresh(self) -> None:
        self._dnf("makecache", "--refresh")

    def available(self, names: Collection[str], choices: Choices) -> dict[str, list[str]]:
        fields = "--queryformat=%{name}.%{arch} %{evr}\n"
        words = self._dnf("repoquery", *_repositories(choices), fields, *names).split() if names else []
        offered: dict[str, set[str]] = {}
        for name, version in zip(words[::2], words[1::2], strict=True):
            offered.setdefault(self.plain_name(name), set()).add(version.removeprefix("0:"))
        return {
            name: sorted(each, key=cmp_to_key(compare_rpm), reverse=True) for name, each in offered.items()
        }

    def identify(self, path: str) -> tuple[str, str]:
        fields = f"--queryformat=%{{NAME}}.%{{ARCH}} {_VERSION}"
        name, version = self.minion.shell.check(
            "rpm", "--query", "--nosignature", fields, "--package", path
        ).split()
        return self.plain_name(name), version

    def install(self, versions: Mapping[str, str | None], files: Collection[str], choices: Choices) -> None:
        options = _repositories(choices) + ["--nogpgcheck"] * choices.skip_verify
        if choices.recommends is not None:
            options.append(f"--setopt=install_weak_deps={choices.recommends}")
        present = self.installed().versions
        by_verb: dict[str, list[str]] = {"install": list(files), "reinstall": []}
        for name, version in versions.items():
            again = choices.reinstall and name in present and version in (None, present[name])
            by_verb["reinstall" if again else "install"].append(f"{name}-{version}" if version else name)
        for verb, wanted in by_verb.items():
            if wanted:
                self._dnf(verb, *options, *wanted)

    def remove(self, names: Collection[str], *, purge: bool) -> None:
        self._dnf("remove", *names)

    def hold(self, names: Collection[str], *, held: bool) -> None:
        self._dnf("versionlock", "add" if held else "delete", *names)
