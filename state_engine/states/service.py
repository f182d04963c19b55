"""The states that start, stop, enable and mask services."""

import re
import time
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from state_engine.arguments import Seconds, Word
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed
from state_engine.system.services import UNIT_FOLDERS, Service, Services, unit_name

_EFFECTS = {
    "start": {"running": True},
    "stop": {"running": False},
    "enable": {"enabled": True},
    "disable": {"enabled": False},
    "mask": {"masked": True},
    "unmask": {"masked": False},
}


@dataclass(kw_only=True, eq=False, repr=False)
class _ServiceState(State):
    ignored: ClassVar[tuple[str, ...]] = ("no_block", "full_restart", "unmask_runtime")
    unsupported = ("runtime",)
    # The verbs that lead to this state, each used only if it would change something.
    goals: ClassVar[tuple[str, ...]] = ()

    name: Word
    enable: bool | None = None
    unmask: bool = False
    sig: str | None = None
    init_delay: Seconds = 0

    def _look(self, context: Context) -> Service | None:
        found = Services(context.minion).look(self.name)
        if found and self.sig:
            return found._replace(
                running=context.minion.shell.ask("pgrep", "-f", "--", self.sig).retcode == 0
            )
        return found

    def expected(self, context: Context) -> Service | None:
        unit = unit_name(self.name)
        found = context.forecast.fact(("service", unit), partial(self._look, context))
        files = [f"{folder}/{re.sub('@.*[.]', '@.', unit)}" for folder in UNIT_FOLDERS] + [
            f"/etc/init.d/{self.name}"
        ]
        if not found and context.forecast.changed and any(map(context.forecast.entry, files)):
            return Service()
        return found

    def plan(self, context: Context) -> Plan | Outcome:
        service = self.expected(context)
        if service is None and {"start", "enable"} & set(self.goals):
            raise Missing(f"The service {self.name} does not exist")
        if service is None and "mask" not in self.goals:
            return Outcome(f"The service {self.name} does not exist")
        service = service or Service()
        at_boot = [] if self.enable is None else ["enable" if self.enable else "disable"]
        verbs = [
            verb
            for verb in dict.fromkeys([*["unmask"] * self.unmask, *at_boot, *self.goals])
            if all(getattr(service, key) not in (value, None) for key, value in _EFFECTS[verb].items())
        ]
        if service.masked and not self.unmask and {"start", "enable"} & set(verbs):
            raise StateFailed(f"The service {self.name} is masked, and unmask is not set")
        return self.doing(context, service, verbs)

    def doing(self, context: Context, service: Service, verbs: list[str]) -> Plan | Outcome:
        draft, services = context.draft(), Services(context.minion)
        for verb in verbs:
            service = service._replace(**_EFFECTS.get(verb, {}))
            draft.then(partial(services.act, verb, self.name))
            if verb not in _EFFECTS or verb in ("start", "stop"):
                if not context.forecast.changed:
                    services.check_can_start(self.name)
                draft.then(partial(self._confirm, context, running=verb != "stop"))
        draft.assume(("service", unit_name(self.name)), service)
        draft.changes |= {self.name: True, **dict.fromkeys(verbs, True)}
        plan = draft.plan(f"update {self.name}", otherwise=f"The service {self.name} is already as declared")
        return plan._replace(comment=f"Would {' and '.join(verbs)} {self.name}") if verbs else plan

    def _confirm(self, context: Context, *, running: bool) -> None:
        time.sleep(self.init_delay)
        if (self._look(context) or Service()).running != running:
            log = Services(context.minion).last_words(self.name)
            raise StateFailed(
                f"The service {self.name} {'does not stay' if running else 'is still'} running{log}"
            )


@dataclass(kw_only=True, eq=False, repr=False)
class Running(_ServiceState):
    goals = ("start",)

    reload: bool = False
    force: bool = False

    def answers_watch(self, outcome: Outcome) -> bool:
        """Enabling alone leaves the old configuration in force."""
        return "start" in outcome.changes or "missing" in outcome.changes

    def mod_watch(self, context: Context) -> Plan | Outcome:
        service = self.expected(context)
        if not (service and service.running):
            return self.plan(context)
        verb = ("reload-or-restart" if self.force else "reload") if self.reload else "restart"
        return self.doing(context, service, [verb])


class Dead(_ServiceState):
    ignored = (*_ServiceState.ignored, "reload")
    goals = ("stop",)

    def mod_watch(self, context: Context) -> Plan | Outcome:
        return self.plan(context)


def _only(verb: str) -> type[State]:
    return type(verb, (_ServiceState,), {"goals": (verb,)})


STATES = {
    "running": Running,
    "dead": Dead,
    "enabled": _only("enable"),
    "disabled": _only("disable"),
    "masked": _only("mask"),
    "unmasked": _only("unmask"),
}
