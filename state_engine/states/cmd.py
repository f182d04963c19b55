"""cmd.run and cmd.wait."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from state_engine.files.forecast import Kind
from state_engine.files.values import absolute_path
from state_engine.plugin import Context, Missing, Outcome, Plan, State
from state_engine.shell import Shell


def _environment(value: Any) -> dict[str, str]:
    variables = {}
    for mapping in value if isinstance(value, list) else [value]:
        if not isinstance(mapping, dict):
            raise ValueError("it must be a list of '- NAME: value' lines.")
        for name, setting in mapping.items():
            if not isinstance(setting, str | int | float):
                raise ValueError(f"the value of {name} must be text; quote it.")
            variables[str(name)] = str(setting)
    return variables


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not value > 0:
        raise ValueError("it must be a number of seconds above zero.")
    return float(value)


@dataclass(kw_only=True)
class Run(State):
    cwd: Annotated[Path, absolute_path] | None = None
    env: Annotated[dict[str, str], _environment] = field(default_factory=dict)
    timeout: Annotated[float, _seconds] | None = None

    def shell(self, context: Context) -> Shell:
        return Shell(context.grains["shell"], self.cwd, self.env, self.timeout)

    def plan(self, context: Context) -> Plan | Outcome:
        if self.cwd and context.forecast.kind(self.cwd) is not Kind.DIRECTORY:
            raise Missing(f"The working directory {self.cwd} does not exist")
        return Plan("Would run the command", {"cmd": self.name}, lambda: self._run(context))

    def _run(self, context: Context) -> Outcome:
        pid, retcode, stdout, stderr, timed_out = self.shell(context).run(self.name)
        changes = {"pid": pid, "retcode": retcode, "stdout": stdout, "stderr": stderr}
        if timed_out:
            return Outcome(f"The command was stopped after {self.timeout:g} s", changes, result=False)
        return Outcome(f"The command exited with status {retcode}", changes, result=retcode == 0)


@dataclass(kw_only=True)
class Wait(Run):
    def plan(self, context: Context) -> Outcome:
        return Outcome("No watched state changed")

    def mod_watch(self, context: Context) -> Plan | Outcome:
        return super().plan(context)


STATES = {"run": Run, "wait": Wait}
