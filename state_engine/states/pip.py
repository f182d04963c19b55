"""pip.installed and pip.removed."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from state_engine.arguments import Texts, Word, Words
from state_engine.files.forecast import Kind
from state_engine.files.sources import Urls, find_source
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed
from state_engine.shell import Shell
from state_engine.system import accounts

_PLAIN = re.compile(r"([A-Za-z0-9][\w.-]*?)\s*(?:==\s*([\w.+!]+))?(?<!\.whl)(?<!\.gz)")


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(kw_only=True, eq=False, repr=False)
class Removed(State):
    bin_env: str | None = None
    pip_bin: str | None = None
    user: Word | None = None
    env_vars: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name.startswith("-"):
            raise ValueError("The name of a package cannot start with a dash.")

    def pip(self, context: Context) -> tuple[Shell, list[str]]:
        env = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1", **context.shell.env}
        env |= {key: str(value) for key, value in self.env_vars.items()}
        shell = accounts.shell_as(context, self.user, env)
        given = self.bin_env or self.pip_bin or "python3"
        if "/" in given and not context.forecast.entry(given):
            raise Missing(f"{given} does not exist")
        program = (
            f"{given}/bin/python" if "/" in given and context.forecast.is_a(given, Kind.DIRECTORY) else given
        )
        return shell, [program, "-m", "pip"] if Path(program).name.startswith("python") else [program]

    def installed(self, context: Context) -> dict[str, str]:
        shell, pip = self.pip(context)

        def read() -> dict[str, str]:
            if "No module named pip" in (answer := shell.ask(*pip, "list", "--format=json")).stderr:
                raise Missing(f"{pip[0]} has no pip")
            if answer.retcode:
                raise StateFailed(f"pip cannot list its packages: {answer.complaint}")
            return {_canonical(each["name"]): each["version"] for each in json.loads(answer.stdout)}

        return context.minion.remember(("pip", self.user, *pip), read)

    def plan(self, context: Context) -> Plan | Outcome:
        draft, (shell, pip) = context.draft(), self.pip(context)
        if version := self.installed(context).get(_canonical(self.name)):
            draft.run(*pip, "uninstall", "--yes", self.name, shell=shell)
            draft.changes[f"{self.name}=={version}"] = "Removed"
        return draft.plan(f"remove {self.name}", otherwise=f"{self.name} is already absent")


@dataclass(kw_only=True, eq=False, repr=False)
class Installed(Removed):
    ignored = ("use_wheel", "exists_action", "log")
    unsupported = (
        "editable",
        "target",
        "no_install",
        "no_download",
        "download",
        "install_options",
        "global_options",
    )

    pkgs: Texts | None = None
    requirements: Urls = ()
    upgrade: bool = False
    force_reinstall: bool = False
    ignore_installed: bool = False
    no_deps: bool = False
    no_index: bool = False
    no_cache_dir: bool = False
    pre_releases: bool = False
    index_url: Words = ()
    extra_index_url: Words = ()
    find_links: Words = ()
    trusted_host: Words = ()
    no_binary: Words = ()
    proxy: Words = ()
    cert: Words = ()
    cache_dir: Words = ()
    extra_args: Texts = ()

    @property
    def _wanted(self) -> tuple[str, ...]:
        return (self.name,) if self.pkgs is None and not self.requirements else self.pkgs or ()

    @contextmanager
    def _arguments(self, context: Context) -> Iterator[list[str]]:
        switches = ("upgrade", "force_reinstall", "ignore_installed", "no_deps", "no_index", "no_cache_dir")
        valued = (
            "index_url",
            "extra_index_url",
            "find_links",
            "trusted_host",
            "no_binary",
            "proxy",
            "cert",
            "cache_dir",
        )
        words = [f"--{key.replace('_', '-')}" for key in switches if getattr(self, key)]
        words += [f"--{key.replace('_', '-')}={value}" for key in valued for value in getattr(self, key)]
        words += ["--pre"] * self.pre_releases + list(self.extra_args)
        with NamedTemporaryFile(suffix=".txt") as copy:
            if self.requirements:
                found = find_source(context, self.requirements)
                copy.write(found.read())
                copy.flush()
                if self.user:
                    shutil.chown(copy.name, self.user)
                # A file of this machine is used where it is, since it may name others beside it.
                in_place = found.url.scheme == "file" and found.content == Path(found.url.path)
                words.append(f"--requirement={found.url.path if in_place else copy.name}")
            yield [*words, "--", *self._wanted]

    def _due(self, context: Context) -> list[str]:
        """Plain names and pins are answered by one listing for all states; for the rest pip is asked."""
        have, plain = self.installed(context), [_PLAIN.fullmatch(each) for each in self._wanted]
        if all(plain) and not (
            self.requirements or self.upgrade or self.force_reinstall or self.ignore_installed
        ):
            versions = [(each, have.get(_canonical(each[1]))) for each in plain if each]
            if absent := [each[0] for each, version in versions if not version]:
                return absent
            if all(each[2] in (None, version) for each, version in versions):
                return []
        shell, pip = self.pip(context)
        with self._arguments(context) as words:
            answer = shell.ask(*pip, "install", "--quiet", "--dry-run", "--report=-", *words)
        if "no such option" in answer.stderr:  # Before 22.2.
            return list(self._wanted) or [self.name]
        if answer.retcode:
            raise StateFailed(f"pip cannot install it: {answer.complaint}")
        return [
            "{name}=={version}".format(**each["metadata"]) for each in json.loads(answer.stdout)["install"]
        ]

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        due = self._due(context) if self._wanted or self.requirements else []
        if due:
            draft.then(partial(self._install, context, draft.changes))
            draft.view.uncertain = True
        predicted = dict.fromkeys(due, "Installed")
        return draft.plan(
            f"install {', '.join(due)}", otherwise="All is already installed", predicted=predicted
        )

    def _install(self, context: Context, changes: dict[str, str]) -> None:
        before, (shell, pip) = self.installed(context), self.pip(context)
        with self._arguments(context) as words:
            shell.check(*pip, "install", "--quiet", *words)
        context.minion.forget()
        now = self.installed(context)
        changes |= {f"{name}=={now[name]}": "Installed" for name in now if now[name] != before.get(name)}
        if self.force_reinstall and not changes:
            changes[self.name] = "Reinstalled"


STATES = {"installed": Installed, "removed": Removed}
