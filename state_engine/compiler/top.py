"""Chooses this machine's SLS files from the top files."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from state_engine.errors import Refusal, choices
from state_engine.nested import look_up
from state_engine.render.renderer import Renderer
from state_engine.render.yaml_reader import Document
from state_engine.source import Place

_COMPOUND = re.compile(r"\s|^[A-Z]\W?@")


class Wanted(NamedTuple):
    """An SLS to render, and the line that asked for it unless the command line did."""

    env: str
    sls: str
    place: Place | None = None


def _match_glob(target: str, minion_id: str, grains: dict[str, Any]) -> bool:
    if _COMPOUND.search(target):
        raise ValueError(f"The compound target {target!r} is not supported; use a glob, a list or a grain.")
    return fnmatchcase(minion_id, target)


def _match_list(target: str, minion_id: str, grains: dict[str, Any]) -> bool:
    return minion_id in (each.strip() for each in target.split(","))


def _match_grain(target: str, minion_id: str, grains: dict[str, Any]) -> bool:
    parts = target.split(":")
    if len(parts) < 2:
        raise ValueError(f"The grain target {target!r} must have the form 'grain:value'.")
    # The value may hold colons too, as a MAC address does, so every split is tried.
    for cut in range(1, len(parts)):
        found = look_up(grains, ":".join(parts[:cut]), [])
        pattern = ":".join(parts[cut:]).lower()
        values = found if isinstance(found, list | dict) else [found]
        if any(fnmatchcase(str(value).lower(), pattern) for value in values):
            return True
    return False


_MATCHERS: dict[str, Callable[[str, str, dict[str, Any]], bool]] = {
    "glob": _match_glob,
    "list": _match_list,
    "grain": _match_grain,
}


def match_top(renderer: Renderer, minion_id: str) -> list[Wanted]:
    wanted: dict[tuple[str, str], Wanted] = {}
    for env, (document, targets) in _sections(renderer).items():
        for target, entries, place in document.entries(targets):
            if not isinstance(target, str) or not isinstance(entries, list | str):
                raise place.refusal("Expected a target in quotes, then a list of SLS names.")
            matcher, names = _read_entries(document, entries, place)
            try:
                matched = _MATCHERS[matcher](target, minion_id, renderer.grains)
            except ValueError as error:
                raise place.refusal(str(error)) from None
            for sls, sls_place in names if matched else []:
                wanted.setdefault((env, sls), Wanted(env, sls, sls_place))
    return list(wanted.values())


def _sections(renderer: Renderer) -> dict[str, tuple[Document, dict[Any, Any]]]:
    """Base's top file speaks for any environment; another's speaks for its own, if base's does not."""
    sections: dict[str, tuple[Document, dict[Any, Any]]] = {}
    environments = renderer.roots.environments
    for owner in sorted(environments, key=lambda env: env != "base"):
        document = _render_top(renderer, owner)
        if document is None:
            continue
        for env, targets, place in document.entries(document.data):
            if env == "include":
                raise place.refusal("'include' is not supported in a top file.")
            if owner not in ("base", env):
                continue
            if env not in environments:
                raise place.refusal(f"The environment {env!r} is not in 'file_roots'.")
            if not isinstance(targets, dict):
                raise place.refusal(f"The environment {env!r} must map targets to lists of SLS names.")
            sections.setdefault(env, (document, targets))
    return sections


def _render_top(renderer: Renderer, env: str) -> Document | None:
    try:
        path = renderer.roots.find(env, "top.sls")
    except ValueError as error:
        raise Refusal(str(error)) from None
    if path is None:
        return None
    document = renderer.document(env, "top.sls", path)
    if not isinstance(document.data, dict | None):
        raise Place(document.source, 1).refusal("A top file must start with an environment, such as 'base:'.")
    return document if document.data else None


def _read_entries(
    document: Document, entries: list[Any] | str, at: Place
) -> tuple[str, list[tuple[str, Place]]]:
    if isinstance(entries, str):
        return "glob", [(entries, at)]
    matcher, names = "glob", []
    for _, entry, place in document.entries(entries):
        if isinstance(entry, str):
            names.append((entry, place))
        elif isinstance(entry, dict) and list(entry) == ["match"]:
            matcher = str(entry["match"])
            if matcher not in _MATCHERS:
                raise place.refusal(f"The matcher {matcher!r} is not supported.{choices(matcher, _MATCHERS)}")
        else:
            raise place.refusal(f"{entry!r} is not supported here; expected an SLS name or 'match'.")
    return matcher, names
