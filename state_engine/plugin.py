"""What a state module is written against."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from state_engine.files.forecast import Forecast, Kind
from state_engine.render.renderer import Renderer
from state_engine.shell import Shell


class StateFailed(Exception):
    """Fails the state, with the message as its comment."""


class Missing(StateFailed):
    """The state needs something that is not there. In a dry run, an earlier command might yet make it."""


@dataclass(frozen=True)
class Outcome:
    """How a state ended. A result of None is a change that a dry run left pending."""

    comment: str
    changes: dict[str, Any] = field(default_factory=dict)
    result: bool | None = True


@dataclass(frozen=True)
class Plan:
    """A change that is decided and not yet made. A dry run reports it; a real run calls `apply`."""

    comment: str
    changes: dict[str, Any]
    apply: Callable[[], Outcome]
    # The paths that `apply` creates or removes, or None if nobody can tell.
    effects: Mapping[Path, Kind] | None = None


@dataclass(frozen=True)
class Context:
    """What a state may consult. It does not say whether the run is dry, so a plan cannot depend on that."""

    env: str
    renderer: Renderer
    forecast: Forecast

    @property
    def grains(self) -> dict[str, Any]:
        return self.renderer.grains


@dataclass(kw_only=True)
class State(ABC):
    """A state function. Its fields are its arguments in SLS."""

    name: str

    @abstractmethod
    def plan(self, context: Context) -> Plan | Outcome:
        """Looks at the machine without changing it. Returns an Outcome if there is nothing to do."""

    def mod_watch(self, context: Context) -> Plan | Outcome | None:
        """Plans the reaction to a change in a watched state. With None, `watch` acts as `require`."""
        return None

    def shell(self, context: Context) -> Shell:
        """Where this state's commands run, those of `unless` and `onlyif` included."""
        return Shell(context.grains["shell"])
