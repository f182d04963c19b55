"""From the name of an SLS to its data."""

from collections.abc import Mapping
from fnmatch import filter as filter_by_glob
from typing import Any, NamedTuple

from state_engine.errors import Refusal, nearest
from state_engine.render.renderer import Renderer
from state_engine.roots import Roots
from state_engine.source import Place


class Wanted(NamedTuple):
    """An SLS to render, and the line that asked for it unless the command line did."""

    env: str
    sls: str
    place: Place | None = None
    optional: bool = False

    def refusal(self, message: str) -> Refusal:
        return self.place.refusal(message) if self.place else Refusal(message)


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def expand(roots: Roots, wanted: Wanted) -> list[Wanted]:
    if wanted.env not in roots.environments:
        raise wanted.refusal(f"The environment {wanted.env!r} has no roots configured.")
    if not is_glob(wanted.sls):
        return [wanted]
    names = filter_by_glob(roots.sls_names(wanted.env), wanted.sls)
    if not (names or wanted.optional):
        raise wanted.refusal(f"No SLS in environment {wanted.env!r} matches {wanted.sls!r}.")
    return [wanted._replace(sls=name) for name in names]


def relative_name(name: str, place: Place) -> str:
    """Resolves `.x` and `..x` from the file that `place` is in."""
    dots = len(name) - len(name.lstrip("."))
    if not dots:
        return name
    parts = place.source.name.split("/")
    if dots > len(parts):
        raise place.refusal(f"The include {name!r} leads outside the file roots.")
    return ".".join([*parts[:-dots], name[dots:]]).rstrip(".")


def read_sls(
    renderer: Renderer, wanted: Wanted, variables: Mapping[str, Any] | None = None
) -> tuple[dict[Any, Any], Place]:
    stem = wanted.sls.replace(".", "/")
    for name in (f"{stem}.sls", f"{stem}/init.sls"):
        try:
            path = renderer.roots.find(wanted.env, name)
        except ValueError as error:
            raise wanted.refusal(f"The SLS {wanted.sls!r} cannot be used: {error}") from None
        if path:
            data, at = renderer.document(wanted.env, name, path, {"sls": wanted.sls, **(variables or {})})
            if data and not isinstance(data, dict):
                raise at.refusal("An SLS file must map IDs to states, or in pillar keys to values.")
            return data or {}, at
    if wanted.optional and wanted.place:
        return {}, wanted.place
    known = renderer.roots.sls_names(wanted.env)
    hint = " Leave out '.sls'." if wanted.sls.endswith(".sls") else nearest(wanted.sls, known)
    raise wanted.refusal(
        f"No SLS {wanted.sls!r} in environment {wanted.env!r}: "
        f"looked for {stem}.sls and {stem}/init.sls.{hint}"
    )
