"""The states that run a command or a script."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from state_engine.arguments import Texts
from state_engine.errors import describe
from state_engine.files.forecast import Kind
from state_engine.files.sources import Sourced, parse_url
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed
from state_engine.shell import Finished
from state_engine.system import accounts


def _stateful(value: Any) -> bool | str:
    """True, or the command that a dry run may use in place of the real one."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict) and "test_name" in value[0]:
        return str(value[0]["test_name"])
    if not isinstance(value, bool):
        raise ValueError("it must be true, false or '- test_name: COMMAND'.")
    return value


def _self_report(stdout: str) -> tuple[dict[str, Any], str]:
    """What a `stateful` command says of itself, as JSON or as a last line of pairs, and its other output."""
    try:
        if isinstance(report := json.loads(stdout or "{}"), dict):
            return report, ""
    except ValueError:
        pass
    rest, _, last = stdout.rpartition("\n")
    try:
        return dict(word.split("=", 1) for word in shlex.split(last)), rest
    except ValueError:
        raise StateFailed("A stateful command must print JSON, or a last line of name=value pairs") from None


@dataclass(kw_only=True, eq=False, repr=False)
class Run(State):
    ignored = ("ignore_timeout", "python_shell")
    unsupported = ("root", "bg", "user", "group", "password")

    stateful: Annotated[bool | str, _stateful] = False
    stdin: str | None = None
    hide_output: bool = False
    success_stdout: Texts = ()
    success_stderr: Texts = ()

    def execute(self, context: Context, command: str) -> Finished:
        return context.shell.run(command, stdin=self.stdin and self.stdin.replace("\\n", "\n"))

    def plan(self, context: Context) -> Plan | Outcome:
        return self.mod_watch(context)

    def mod_watch(self, context: Context) -> Plan | Outcome:
        shell = context.shell
        if shell.cwd and not context.forecast.is_a(shell.cwd, Kind.DIRECTORY):
            raise Missing(f"The working directory {shell.cwd} does not exist")
        if shell.user:
            accounts.existing_user(context, shell.user)
        return Plan("Would run the command", {"cmd": self.name}, lambda: self._outcome(context, self.name))

    def answers_watch(self, outcome: Outcome) -> bool:
        return True

    def predict(self, context: Context, *, watch: bool) -> Plan | Outcome:
        plan = super().predict(context, watch=watch)
        if not (isinstance(plan, Plan) and isinstance(self.stateful, str)):
            return plan
        trial = self._outcome(context, self.stateful)
        return plan._replace(changes=trial.changes) if trial.changes and trial.result else trial

    def _outcome(self, context: Context, command: str) -> Outcome:
        finished = self.execute(context, command)
        pid, retcode, stdout, stderr, timed_out = finished
        expected = any(text in stdout for text in self.success_stdout)
        expected |= any(text in stderr for text in self.success_stderr)
        passed = context.shell.accepts(finished) or (expected and not timed_out)
        changes = {"pid": pid, "retcode": 0 if passed else retcode, "stdout": stdout, "stderr": stderr}
        comment = f"The command exited with status {retcode}"
        if timed_out:
            comment = f"The command was stopped after {context.shell.timeout:g} s"
        if self.stateful and passed:
            try:
                report, changes["stdout"] = _self_report(stdout)
            except StateFailed as error:
                report, passed = {"changed": True, "comment": describe(error)}, False
            comment = str(report.pop("comment", comment))
            if str(report.get("changed")).lower() not in ("true", "yes", "1"):
                return Outcome(comment)
            changes |= report
        return Outcome(comment, changes | dict.fromkeys(("stdout", "stderr") * self.hide_output, ""), passed)


@dataclass(kw_only=True, eq=False, repr=False)
class Script(Run, Sourced):
    args: str = ""

    def __post_init__(self) -> None:
        if not self.source:
            self.source = (parse_url(self.name.split(maxsplit=1)[0] if self.name.strip() else ""),)
        # A script is run and not kept, so there is nothing that a checksum would be compared with.
        self.skip_verify |= not (self.source_hash or self.source[0].checksum)
        self.use_etag |= self.skip_verify

    def mod_watch(self, context: Context) -> Plan | Outcome:
        self.find(context, self.source)
        return super().mod_watch(context)

    def execute(self, context: Context, command: str) -> Finished:
        from tempfile import TemporaryDirectory

        from state_engine.files.access import access_for
        from state_engine.files.writing import replace_file

        found = self.find(context, self.source)
        code = self.rendered(context, found).encode() if self.template else found.read()
        if code.removeprefix(b"\xef\xbb\xbf").startswith(b"#!") and b"\0" not in code:
            code = code.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        with TemporaryDirectory() as folder:
            Path(folder).chmod(0o711)
            path = str(Path(folder).resolve() / Path(found.url.path).name)
            replace_file(path, code, access_for(context, context.shell.user, mode=0o500))
            arguments = self.args or "".join(command.split(maxsplit=1)[1:])
            return super().execute(context, shlex.join([path, *shlex.split(arguments)]))


class Wait(Run):
    def plan(self, context: Context) -> Outcome:
        return Outcome("No watched state changed")

    def answers_watch(self, outcome: Outcome) -> bool:
        return False


class WaitScript(Wait, Script):
    pass


STATES = {"run": Run, "wait": Wait, "watch": Wait, "script": Script, "wait_script": WaitScript}
