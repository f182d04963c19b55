"""What a state module is written against."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from state_engine.errors import Missing, StateFailed

if TYPE_CHECKING:
    from state_engine.files.draft import Draft
    from state_engine.files.forecast import Forecast
    from state_engine.minion import Minion
    from state_engine.shell import Shell

__all__ = ["Context", "Missing", "Outcome", "Plan", "State", "StateFailed"]
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Outcome(NamedTuple):
    """How a state ended. A result of None is a change that a dry run left pending."""

    comment: str
    changes: Mapping[str, Any] = _NOTHING
    result: bool | None = True


class Plan(NamedTuple):
    """A change that is decided and not yet made. A dry run reports it; a real run calls `apply`."""

    comment: str
    changes: Mapping[str, Any]
    apply: Callable[[], Outcome]
    # What later states of a dry run may expect, or None if nobody can tell.
    effects: "Forecast | None" = None


class Context(NamedTuple):
    """What a state may consult. It does not say whether the run is dry, so a plan cannot depend on that."""

    minion: "Minion"
    env: str
    forecast: "Forecast"
    # Has the state's `runas`, `cwd`, `env` and `timeout`.
    shell: "Shell"
    low: Callable[[], dict[str, Any]]
    # The states under `watch` that changed, as `module: ID`.
    watched: tuple[str, ...] = ()
    # Gives the paths that the required file states manage.
    required_paths: Callable[[], list[str]] = list

    def draft(self) -> "Draft":
        from state_engine.files.draft import Draft

        return Draft(self)


@dataclass(kw_only=True, eq=False, repr=False)
class State(ABC):
    """A state function. Its fields are its arguments in SLS."""

    # Arguments of Salt's that make no difference here, and those that would, so that the run must stop.
    ignored: ClassVar[tuple[str, ...]] = ()
    unsupported: ClassVar[tuple[str, ...]] = ()

    name: str
    # The arguments that are no fields, if `takes_extra`.
    extra: Mapping[str, Any] = field(init=False, default_factory=lambda: _NOTHING)

    @abstractmethod
    def plan(self, context: Context) -> Plan | Outcome:
        """Looks at the machine without changing it. Returns an Outcome if there is nothing to do."""

    def mod_watch(self, context: Context) -> Plan | Outcome:
        """Plans the reaction to a change in a watched state. Without it, `watch` acts as `require`."""
        raise StateFailed("This state cannot react to 'listen'")

    def can_watch(self) -> bool:
        return type(self).mod_watch is not State.mod_watch

    def answers_watch(self, outcome: Outcome) -> bool:
        """Whether what the state itself did makes `mod_watch` needless."""
        return bool(outcome.changes)

    def predict(self, context: Context, *, watch: bool) -> Plan | Outcome:
        """What a dry run reports. Only code that cannot plan has a reason to differ from the plan."""
        return self.mod_watch(context) if watch else self.plan(context)

    def verify(self, minion: "Minion") -> None:  # noqa: B027
        """Raises ValueError, before the run, for an argument that this machine cannot use."""

    def check_sources(self, context: Context) -> None:  # noqa: B027
        """For `lint`: finds and renders what the state needs from the tree."""

    @classmethod
    def takes_extra(cls, arguments: Mapping[str, object]) -> bool:
        return False
