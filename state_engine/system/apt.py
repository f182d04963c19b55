"""Packages on Debian and its kin."""

import re
from collections.abc import Collection, Mapping

from state_engine.system.packages import Choices, Installed, PackageManager
from state_engine.system.versions import compare_debian

_QUIET = {
    "DEBIAN_FRONTEND": "noninteractive",
    "APT_LISTBUGS_FRONTEND": "none",
    "APT_LISTCHANGES_FRONTEND": "none",
    "UCF_FORCE_CONFFOLD": "1",
}
# Otherwise apt takes a name that it does not know for a regular expression, and acts on every match.
_LITERAL = "-oAPT::Cmd::Pattern-Only=true"
_FIELDS = r"${db:Status-Status}\t${Package}:${Architecture}\t${Version}\t${Provides}\n"


class Apt(PackageManager):
    suffix = ".deb"

    def compare(self, left: str, right: str) -> int:
        return compare_debian(left, right)

    def plain_name(self, name: str) -> str:
        return name.removesuffix(":all").removesuffix(f":{self.minion.grains['osarch']}")

    def _get(self, *words: str) -> None:
        shell = self.minion.shell._replace(env=_QUIET, must_finish=True)
        shell.check("apt-get", "-q", "-y", _LITERAL, "-oDPkg::Lock::Timeout=300", *words)

    def _read_installed(self) -> Installed:
        versions, provided, leftovers = {}, set[str](), set()
        for line in self.minion.shell.check("dpkg-query", "--show", f"--showformat={_FIELDS}").splitlines():
            status, name, version, provides, *_ = f"{line}\t\t".split("\t")
            if status in ("installed", "triggers-pending", "triggers-awaited"):
                versions[self.plain_name(name)] = version
                provided.update(each.split()[0] for each in provides.split(",") if each)
            elif status != "not-installed":
                leftovers.add(self.plain_name(name))
        return Installed(versions, frozenset(provided), frozenset(leftovers))

    def _read_held(self) -> frozenset[str]:
        return frozenset(map(self.plain_name, self.minion.shell.check("apt-mark", "showhold").split()))

    def _refresh(self) -> None:
        self._get("update")

    def available(self, names: Collection[str], choices: Choices) -> dict[str, list[str]]:
        target = [f"-oAPT::Default-Release={choices.fromrepo}"] if choices.fromrepo else []
        listing = self.minion.shell.check("apt-cache", _LITERAL, *target, "policy", *names) if names else ""
        offered = {}
        for name, body in re.findall(r"^(\S+):\n((?: .*\n?)+)", listing, re.MULTILINE):
            versions = re.findall(r"^(?:  Candidate:| \*\*\*| {4}) ([^\s(]+)", body, re.MULTILINE)
            offered[self.plain_name(name)] = list(dict.fromkeys(versions))
        return offered

    def identify(self, path: str) -> tuple[str, str]:
        fields = "--showformat=${Package}:${Architecture} ${Version}"
        name, version = self.minion.shell.check("dpkg-deb", "--show", fields, path).split()
        return self.plain_name(name), version

    def install(self, versions: Mapping[str, str | None], files: Collection[str], choices: Choices) -> None:
        kept = ["confnew"] if choices.new_configuration else ["confold", "confdef"]
        options = {
            f"--target-release={choices.fromrepo}": choices.fromrepo,
            "--allow-unauthenticated": choices.skip_verify,
            "--allow-downgrades": files or any(versions.values()),
            "--install-recommends": choices.recommends,
            "--no-install-recommends": choices.recommends is False,
            "--reinstall": choices.reinstall,
            **{f"-oDPkg::Options::=--force-{each}": True for each in kept},
        }
        wanted = (f"{name}={version}" if version else name for name, version in versions.items())
        self._get(*(option for option, used in options.items() if used), "install", *wanted, *files)

    def remove(self, names: Collection[str], *, purge: bool) -> None:
        self._get("purge" if purge else "remove", *names)

    def hold(self, names: Collection[str], *, held: bool) -> None:
        self.minion.shell.check("apt-mark", "hold" if held else "unhold", *names)
