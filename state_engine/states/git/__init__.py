"""The `git` states."""

from state_engine.registry import LazyStates

STATES = LazyStates(
    __name__, latest="latest.Latest", config_set="options.ConfigSet", config_unset="options.ConfigUnset"
)
