"""Applies, shows and checks state trees."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from state_engine.compiler.highdata import Highdata, highdata_from
from state_engine.errors import Refusal, choices
from state_engine.minion import Minion
from state_engine.nested import as_list
from state_engine.report import Results, Shown
from state_engine.tree import Tree

_OPTIONS = {"test": bool, "queue": bool, "failhard": bool, "pillar": dict, "saltenv": str, "pillarenv": str}
_KINDS = {bool: "True or False", dict: """a mapping, such as '{"key": "value"}'""", str: "a name"}


@contextmanager
def _using(minion: Minion, options: dict[str, Any]) -> Iterator[Minion]:
    """A run has its own options and pillar, so that a state that starts one keeps its own."""
    for key, value in options.items():
        if key not in _OPTIONS:
            raise Refusal(f"The argument {key!r} is not supported.{choices(key, _OPTIONS)}")
        if not isinstance(value, _OPTIONS[key]) and (value is not None or _OPTIONS[key] is bool):
            raise Refusal(f"{key!r} must be {_KINDS[_OPTIONS[key]]}.")
    own = Minion(minion.config, minion.secrets)
    own.opts |= {key: value for key, value in options.items() if value is not None and key in own.opts}
    own.pillar_override, own.holds_lock = options.get("pillar") or {}, minion.holds_lock
    try:
        yield own
    finally:
        own.tidy_up()


def _names(mods: Any) -> list[str]:
    names = [name.strip() for each in as_list(mods) for name in str(each).split(",") if name.strip()]
    # An empty shell variable must not turn into a highstate.
    if not names:
        raise Refusal("The list of SLS names is empty.")
    return names


def _tree(minion: Minion, mods: Any, exclude: Any = ()) -> tuple[Tree, Callable[[], Highdata]]:
    tree = Tree(minion, None if mods is None else _names(mods))

    def source() -> Highdata:
        high = tree.highdata()
        for each in as_list(exclude):
            entry = each if isinstance(each, dict) else {"sls": each}
            if "id" in entry:
                high.excluded_ids.add(entry["id"])
            if "sls" in entry:
                high.excluded_sls.update(_names(entry["sls"]))
        return high

    return tree, source


def _run(minion: Minion, mods: Any, options: dict[str, Any], only_id: str | None = None) -> Results:
    exclude = options.pop("exclude", ())
    with _using(minion, options) as own:
        tree, source = _tree(own, mods, exclude)
        return tree.apply(source, wait=options.get("queue", False), only_id=only_id)


def apply(minion: Minion, mods: Any = None, **options: Any) -> Results:
    return _run(minion, mods, options)


def highstate(minion: Minion, **options: Any) -> Results:
    return _run(minion, None, options)


def sls(minion: Minion, mods: Any = "", **options: Any) -> Results:
    return _run(minion, mods or "", options)


def test_(minion: Minion, mods: Any = None, **options: Any) -> Results:  # noqa: PT028
    return _run(minion, mods, options | {"test": True})


def sls_id(minion: Minion, id_: str, mods: Any, **options: Any) -> Results:
    return _run(minion, mods or "", options, str(id_))


def single(minion: Minion, fun: str, name: str, **arguments: Any) -> Results:
    options = {key: arguments.pop(key) for key in _OPTIONS.keys() & arguments.keys()}
    data = {str(name): {fun: [{key: value} for key, value in arguments.items()]}}
    with _using(minion, options) as own:
        tree = Tree(own, [])
        return tree.apply(
            lambda: highdata_from(data, own.env, tree.problems), wait=options.get("queue", False)
        )


def show_top(minion: Minion, **options: Any) -> dict[str, list[str]]:
    top: dict[str, list[str]] = {}
    with _using(minion, options) as own:
        for env, name in dict.fromkeys(each[:2] for each in Tree(own, None).wanted()):
            top.setdefault(env, []).append(name)
    return top


def _show(minion: Minion, mods: Any, options: dict[str, Any], *, low: bool) -> Shown:
    with _using(minion, options) as own:
        tree, source = _tree(own, mods)
        high = source()
        tree.problems.refuse_if_any()
        return Shown(tree.lowdata(high) if low else high.as_data())


def show_highstate(minion: Minion, **options: Any) -> Shown:
    return _show(minion, None, options, low=False)


def show_sls(minion: Minion, mods: Any, **options: Any) -> Shown:
    return _show(minion, mods or "", options, low=False)


def show_lowstate(minion: Minion, **options: Any) -> Shown:
    return _show(minion, None, options, low=True)


def show_low_sls(minion: Minion, mods: Any, **options: Any) -> Shown:
    return _show(minion, mods or "", options, low=True)


def sls_exists(minion: Minion, mods: Any, saltenv: str | None = None) -> bool:
    return set(_names(mods)) <= set(minion.roots.sls_names(saltenv or minion.env))


def lint(minion: Minion, mods: Any = None, **options: Any) -> dict[str, Any]:
    from state_engine.lint import check

    with _using(minion, options) as own:
        findings = check(own, None if mods is None else _names(mods))
    minion.context["retcode"] = int(bool(findings.errors))
    return findings._asdict()


def graph(minion: Minion, mods: Any = None, dot: bool = False, **options: Any) -> str:
    from state_engine.graph import as_dot, as_text

    with _using(minion, options) as own:
        tree, source = _tree(own, mods)
        program = tree.program(source())
        tree.problems.refuse_if_any()
        return as_dot(program) if dot else as_text(program)


FUNCTIONS = [
    apply, highstate, sls, test_, sls_id, single, sls_exists, lint, graph,
    show_top, show_highstate, show_sls, show_lowstate, show_low_sls,
]  # fmt: skip
