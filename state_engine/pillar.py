"""Compiles this machine's pillar from `pillar_roots`."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any

from state_engine.compiler.sls_files import Wanted, expand, read_sls, relative_name
from state_engine.compiler.top import pillar_top
from state_engine.errors import PillarRefusal, Problems, Refusal
from state_engine.nested import combine
from state_engine.render.renderer import Renderer
from state_engine.roots import Roots
from state_engine.source import Place

if TYPE_CHECKING:
    from state_engine.minion import Minion


def compile_pillar(minion: "Minion") -> dict[str, Any]:
    roots = Roots(minion.config.pillar_roots, follow_links=minion.opts["fileserver_followsymlinks"])
    view = minion.view(minion.grains, deepcopy(minion.pillar_override))
    try:
        return _Pillar(Renderer(view, roots)).compile()
    except Refusal as refusal:
        raise PillarRefusal(*(f"Pillar: {message}" for message in refusal.messages)) from None


class _Pillar:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._opts = renderer.minion.opts

    def compile(self) -> dict[str, Any]:
        pillar: dict[str, Any] = {}
        problems = Problems()
        for wanted in pillar_top(self._renderer):
            with problems:
                for each in expand(self._renderer.roots, wanted):
                    pillar = self._merge(pillar, self._read(each, {}, ()))
        problems.refuse_if_any()
        return pillar

    def _merge(self, base: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
        strategy, lists = self._opts["pillar_source_merging_strategy"], self._opts["pillar_merge_lists"]
        return dict(combine(base, override, strategy, merge_lists=lists))

    def _read(self, wanted: Wanted, variables: dict[str, Any], above: tuple[str, ...]) -> dict[str, Any]:
        if wanted.sls in above:
            return {}
        data, at = read_sls(self._renderer, wanted, variables)
        self._renderer.minion.secrets.learn_from(data)
        included: dict[str, Any] = {}
        entries = data.get("include") or []
        if not isinstance(entries, list):
            raise at.of(data, "include").refusal("'include' must be a list of SLS names.")
        for _, entry, place in at.entries(entries):
            name, defaults, key = _read_include(entry, place)
            for each in expand(self._renderer.roots, Wanted(wanted.env, relative_name(name, place), place)):
                part = self._read(each, defaults, (*above, wanted.sls))
                for level in reversed(key.split(":")) if key and part else ():
                    part = {level: part}
                included = self._merge(included, part)
        return self._merge(included, {key: value for key, value in data.items() if key != "include"})


def _read_include(entry: Any, place: Place) -> tuple[str, dict[str, Any], str]:
    name, options = next(iter(entry.items())) if isinstance(entry, dict) and entry else (entry, {})
    if not (isinstance(name, str) and isinstance(options, dict) and set(options) <= {"defaults", "key"}):
        raise place.refusal("An include is the name of an SLS, with 'defaults' and 'key' under it if needed.")
    if not isinstance(options.get("defaults") or {}, dict):
        raise place.refusal("'defaults' must be a mapping.")
    return name, options.get("defaults") or {}, str(options.get("key") or "")
