"""Chooses this machine's SLS files from the top files."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from state_engine.compiler.sls_files import Wanted, expand, read_sls
from state_engine.errors import Problems, Refusal
from state_engine.render.renderer import Renderer
from state_engine.source import Place
from state_engine.targets import Subject, matches


class _Target(NamedTuple):
    env: str
    text: str
    place: Place
    options: dict[str, Any]
    wanted: list[Wanted]


def top_file(renderer: Renderer) -> str:
    return str(renderer.minion.opts["state_top"]).removeprefix("salt://")


def state_top(renderer: Renderer) -> list[Wanted]:
    opts, roots = renderer.minion.opts, renderer.roots
    strategy, name = opts["top_file_merging_strategy"], top_file(renderer)
    if only := opts["saltenv"] or opts["state_top_saltenv"]:
        targets = _read_top(renderer, only, name)
        keeps_others = strategy == "merge_all" and not opts["saltenv"]
        return _matched(renderer, [each for each in targets if each.env == only or keeps_others])
    order = [env for env in opts["env_order"] if env in roots.environments] or roots.base_first
    tops = {env: _read_top(renderer, env, name) for env in order}
    if strategy == "merge_all":
        # A later top file replaces an earlier one's list for the same target.
        latest = {(each.env, each.text): each for top in tops.values() for each in top}
        return _matched(renderer, list(latest.values()))
    if strategy == "same":
        fallback = tops.get(opts["default_top"], [])
        return _matched(renderer, [each for env in tops for each in tops[env] or fallback if each.env == env])
    in_base = {each.env for each in tops.get("base", [])}
    own = [each for env in tops if env not in in_base for each in tops[env] if each.env == env]
    return _matched(renderer, tops.get("base", []) + own)


def for_any_machine(renderer: Renderer) -> list[Wanted]:
    name = top_file(renderer)
    targets = (each for env in renderer.roots.environments for each in _read_top(renderer, env, name))
    return [wanted for each in targets if not each.options.get("ignore_missing") for wanted in each.wanted]


def pillar_top(renderer: Renderer) -> list[Wanted]:
    only = renderer.minion.pillarenv
    if only and only not in renderer.roots.environments:
        raise Refusal(f"The environment {only!r} is not in 'pillar_roots'.")
    environments = [only] if only else renderer.roots.base_first
    targets = [each for env in environments for each in _read_top(renderer, env, "top.sls")]
    targets.sort(key=lambda each: int(each.options.get("order", 0)))
    return _matched(renderer, [each for each in targets if not only or each.env == only])


def _matched(renderer: Renderer, targets: list[_Target]) -> list[Wanted]:
    if not targets:
        return []
    minion, problems = renderer.minion, Problems()
    subject = Subject(minion.config.id, minion.grains, minion.pillar, minion.opts["nodegroups"])
    by_env: dict[str, dict[str, Wanted]] = {}
    for target in targets:
        try:
            if matches(subject, target.text, str(target.options.get("match", "compound"))):
                for wanted in target.wanted:
                    optional = bool(target.options.get("ignore_missing"))
                    by_env.setdefault(wanted.env, {}).setdefault(
                        wanted.sls, wanted._replace(optional=optional)
                    )
        except ValueError as error:
            problems.add(target.place.refusal(str(error)))
    problems.refuse_if_any()
    return [wanted for names in by_env.values() for wanted in names.values()]


def _read_top(renderer: Renderer, env: str, name: str) -> list[_Target]:
    try:
        path = renderer.roots.find(env, name)
    except ValueError as error:
        raise Refusal(str(error)) from None
    if path is None:
        return []
    data, at = renderer.document(env, name, path, {"sls": ""})
    if data and not isinstance(data, dict):
        raise at.refusal("A top file must start with an environment, such as 'base:'.")
    return list(_targets(renderer, env, data or {}, at, set()))


def _targets(
    renderer: Renderer, owner: str, data: dict[Any, Any], at: Place, seen: set[str]
) -> Iterator[_Target]:
    for env, body, place in at.entries(data):
        if env == "include" or body is None:
            continue
        if not isinstance(body, dict):
            raise place.refusal(f"The environment {env!r} must map targets to lists of SLS names.")
        for text, entries, target_place in place.entries(body):
            yield _read_target(str(env), str(text), entries, target_place)
    includes = data.get("include") or []
    if not isinstance(includes, list):
        raise at.of(data, "include").refusal("'include' must be a list of SLS names.")
    for _, name, place in at.entries(includes):
        for wanted in expand(renderer.roots, Wanted(owner, str(name), place)):
            if wanted.sls not in seen:
                seen.add(wanted.sls)
                yield from _targets(renderer, owner, *read_sls(renderer, wanted), seen)


def _read_target(env: str, text: str, entries: Any, at: Place) -> _Target:
    if not isinstance(entries, list | str | None):
        raise at.refusal("Expected a target in quotes, then a list of SLS names.")
    target = _Target(env, text, at, {}, [])
    for _, entry, place in at.entries([entries] if isinstance(entries, str) else entries or []):
        key, value = next(iter(entry.items())) if isinstance(entry, dict) and entry else (env, entry)
        if key in ("match", "ignore_missing") or (key == "order" and str(value).lstrip("-").isdecimal()):
            target.options[key] = value
        elif isinstance(value, str):
            target.wanted.append(Wanted(str(key), value, place))
        else:
            raise place.refusal(f"{entry!r} is neither an SLS name, 'environment: name' nor 'match'.")
    return target
