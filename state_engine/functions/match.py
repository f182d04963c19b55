"""Whether this machine matches a target, as in a top file."""

from collections.abc import Callable
from typing import Any

from state_engine.minion import Minion
from state_engine.targets import MATCHERS, Subject, matches


def _matcher(kind: str) -> Callable[..., bool]:
    def match(minion: Minion, tgt: Any, minion_id: str | None = None, delimiter: str = ":") -> bool:
        subject = Subject(
            minion_id or minion.config.id, minion.grains, minion.pillar, minion.opts["nodegroups"]
        )
        return matches(subject, tgt, kind, delimiter)

    match.__name__ = kind
    return match


def filter_by(
    minion: Minion,
    lookup: dict[str, Any],
    tgt_type: str = "compound",
    minion_id: str | None = None,
    default: str = "default",
) -> Any:
    found = (value for target, value in lookup.items() if _matcher(tgt_type)(minion, target, minion_id))
    return next(found, lookup.get(default))


FUNCTIONS = [filter_by, *map(_matcher, MATCHERS)]
