"""Checks a tree without applying it, and lists all that is wrong or unsupported at once."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from state_engine.compiler.highdata import render_highdata
from state_engine.compiler.lowdata import compile_lowdata
from state_engine.compiler.sls_files import Wanted, expand, read_sls
from state_engine.compiler.steps import bind_all, schedule
from state_engine.compiler.top import for_any_machine, top_file
from state_engine.errors import Missing, Problems, Refusal, StateFailed, by_place
from state_engine.files.forecast import Forecast
from state_engine.minion import Minion
from state_engine.plugin import Context
from state_engine.registry import find_state
from state_engine.tree import Tree

_TEMPLATES = (".sls", ".jinja", ".j2", ".tmpl")
_STATE_LINE = re.compile(
    r"^[^\s#-].*:[ \t]*\n(?:[ \t]*(?:\{[%#]|#).*\n)* +([a-z_]+)\.([a-z_]+):?[ \t]*$", re.MULTILINE
)
_LACKS_A_VALUE = re.compile(r"is undefined|has no attribute|has no element|does not exist")


class Findings(NamedTuple):
    checked: int
    errors: list[str]
    warnings: list[str]


def check(minion: Minion, names: list[str] | None) -> Findings:
    """Without names: what the top file gives this machine, then every other SLS on its own."""
    minion.opts |= {"test": True, "strict": True}
    found, wanted = Problems(), []
    with found:
        wanted = Tree(minion, names).wanted()
    reached = _check_together(minion, wanted, found, found)
    if names is None:
        has_top, top = bool(wanted), top_file(minion.renderer).removesuffix(".sls").replace("/", ".")
        with found:
            _check_top_names(minion, found)
        for env in [minion.opts["saltenv"]] if minion.opts["saltenv"] else minion.roots.environments:
            for name in minion.roots.sls_names(env):
                if name != top and (name not in reached or env != "base"):
                    reached |= _check_alone(minion, Wanted(env, name), found, for_others=has_top)
    if not (reached or found.errors):
        folders = ", ".join(str(each) for own in minion.config.file_roots.values() for each in own)
        found.add(Refusal(f"There is no SLS file in {folders}."))
    flagged = {message.partition(": ")[0] for message in found.errors}
    tops = {name.partition(".")[0] for name in reached}
    for message in _unsupported_anywhere(minion, None if names is None else tops):
        if message.partition(": ")[0] not in flagged:
            found.warn(Refusal(message))
    return Findings(
        len(reached),
        by_place(found.errors),
        by_place(each for each in found.warnings if each not in found.errors),
    )


def _check_top_names(minion: Minion, found: Problems) -> None:
    roots = minion.roots
    for wanted in for_any_machine(minion.renderer):
        with found:
            for each in expand(roots, wanted) if wanted.env in roots.environments else ():
                if each.sls not in roots.sls_names(each.env):
                    read_sls(minion.renderer, each)


def _check_together(minion: Minion, wanted: list[Wanted], found: Problems, links: Problems) -> set[str]:
    """Faults in what joins files, such as requisites, go to `links`."""
    before = len(found.errors)
    with minion.scratch():
        high = render_highdata(minion.renderer, wanted, found)
        # With a file unread, what refers to its states cannot be judged.
        links = links if len(found.errors) == before else Problems()
        steps = bind_all(minion, compile_lowdata(high, links), found)
        schedule(steps, high.sls_names, links)
        for chunk, (controls, state) in steps.items():
            env = controls.saltenv or chunk.declaration.env
            try:
                with found:
                    state.check_sources(Context(minion, env, Forecast(), minion.shell, chunk.as_lowdata))
            except Missing:
                continue
            except StateFailed as error:
                found.add(chunk.declaration.place.refusal(f"{error}."))
    return high.sls_names


def _check_alone(minion: Minion, item: Wanted, found: Problems, *, for_others: bool) -> set[str]:
    own, links = Problems(), Problems()
    reached = _check_together(minion, [item], own, links)
    found.warnings |= own.warnings
    for message in own.errors:
        # An SLS for other machines may rely on their pillar.
        (found.warn if for_others and _LACKS_A_VALUE.search(message) else found.add)(Refusal(message))
    for message in links.errors:
        (found.add if "cycle" in message else found.warn)(Refusal(message))
    return reached


def _unsupported_anywhere(minion: Minion, tops: set[str] | None) -> Iterator[str]:
    """Reads the templates without running them, and so sees the branches that other machines take."""
    for env in minion.roots.environments:
        for name, path in minion.roots.walk(env).items():
            if name.endswith(_TEMPLATES) and (tops is None or re.split("[./]", name)[0] in tops):
                try:
                    text = minion.renderer.text(path, name)
                    yield from _unsupported_in_jinja(minion, env, name, text)
                except TemplateSyntaxError as error:
                    yield f"{name}:{error.lineno}: {error.message}"
                except Refusal as refusal:
                    yield from refusal.messages
                else:
                    yield from _unsupported_states(minion, name, text) if name.endswith(".sls") else ()


def _unsupported_states(minion: Minion, name: str, text: str) -> Iterator[str]:
    for found in _STATE_LINE.finditer(text):
        try:
            find_state(minion, found[1], found[2])
        except ValueError as error:
            yield f"{name}:{text.count(chr(10), 0, found.end()) + 1}: {error}"


def _unsupported_in_jinja(minion: Minion, env: str, name: str, text: str) -> Iterator[str]:
    if text.startswith("#!py"):
        return
    sandbox, text = minion.renderer.sandbox(env, name, text, is_sls=name.endswith(".sls"))
    for node in sandbox.parse(text, name).find_all((nodes.Filter, nodes.Test, nodes.Call)):
        if isinstance(node, nodes.Call):
            function = _dotted(node.node).removeprefix("salt.")
            if (
                _dotted(node.node).startswith("salt.")
                and "." in function
                and function not in minion.functions
            ):
                yield f"{name}:{node.lineno}: {minion.functions.explain_absence(function)}"
        elif isinstance(node, nodes.Filter | nodes.Test):
            kind, known = (
                ("filter", sandbox.filters) if isinstance(node, nodes.Filter) else ("test", sandbox.tests)
            )
            if node.name not in known:
                yield f"{name}:{node.lineno}: The Jinja {kind} {node.name!r} is not supported."


def _dotted(node: nodes.Node) -> str:
    if isinstance(node, nodes.Getattr):
        return f"{_dotted(node.node)}.{node.attr}"
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        return f"{_dotted(node.node)}.{node.arg.value}"
    return node.name if isinstance(node, nodes.Name) else ""
