"""rackwright state lint and graph, which read a tree on this machine and need no server."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rackwright.cli import output
from rackwright.cli.parameters import as_json, with_outcome

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
# Calls one of the engine's `state` functions on the chosen tree.
_Ask = Callable[..., Any]


def _with_tree(command: Callable[..., None]) -> Callable[..., None]:
    """Passes `ask`."""

    @click.argument("sls", required=False)
    @click.option(
        "--file-root",
        "file_roots",
        type=_FOLDER,
        multiple=True,
        help="The tree; repeat it for several folders.  [default: that of --config-dir, or else .]",
    )
    @click.option("--pillar-root", type=_FOLDER, help="The pillar tree.")
    @click.option(
        "-c", "--config-dir", type=_FOLDER, help="A Salt minion's configuration, such as /etc/salt."
    )
    @click.option("--id", "host", metavar="NAME", help="The host to match in top.sls.  [default: this one]")
    @click.option(
        "--grain", "grains", multiple=True, metavar="KEY=VALUE", help="Override a grain; repeatable."
    )
    @functools.wraps(command)
    def wrapper(
        sls: str | None,
        file_roots: tuple[Path, ...],
        pillar_root: Path | None,
        config_dir: Path | None,
        host: str | None,
        grains: tuple[str, ...],
        **arguments: Any,
    ) -> None:
        from state_engine import calls
        from state_engine.config import load_config
        from state_engine.errors import Refusal
        from state_engine.minion import Minion
        from state_engine.report import harmless

        given: dict[str, Any] = {"id": host} if host else {}
        if file_roots or not config_dir:
            given["file_roots"] = {"base": [str(each.absolute()) for each in file_roots or [Path()]]}
        if pillar_root:
            given["pillar_roots"] = {"base": [str(pillar_root.absolute())]}

        def ask(function: str, **keywords: Any) -> Any:
            minion = None
            try:
                stray, overrides = calls.split(list(grains))
                if stray:
                    raise click.BadParameter(f"{stray[0]!r} is not KEY=VALUE.", param_hint="--grain")
                config = load_config(config_dir, given)
                minion = Minion(config._replace(grains=config.grains | overrides))
                return minion.secrets.mask(
                    calls.call(minion, function, [] if sls is None else [sls], keywords)
                )
            except Refusal as refusal:
                text = minion.secrets.mask_text(str(refusal)) if minion else str(refusal)
                raise click.ClickException(harmless(text)) from None

        command(ask, **arguments)

    return wrapper


@click.command()
@_with_tree
@as_json
def lint(ask: _Ask, as_json: bool) -> None:
    """Check a whole tree, or the comma-separated SLS, without applying it. Exits with 1 on an error.

    Templates are rendered, so commands in them do run.
    """
    from state_engine.report import harmless

    findings = ask("state.lint")
    errors, warnings = findings["errors"], findings["warnings"]
    if as_json:
        output.print_json(findings)
    else:
        for line in [*(f"error: {each}" for each in errors), *(f"warning: {each}" for each in warnings)]:
            click.echo(harmless(line))
        click.echo(f"{findings['checked']} SLS file(s): {len(errors)} error(s), {len(warnings)} warning(s).")
    sys.exit(bool(errors))


@click.command()
@_with_tree
@click.option("--dot", is_flag=True, help="Write it for Graphviz.")
@with_outcome
def graph(ask: _Ask, dot: bool) -> object:
    """Draw the order in which top.sls, or the comma-separated SLS, would run, and what causes it."""
    from state_engine.report import harmless

    click.echo(harmless(drawing := ask("state.graph", dot=dot)))
    return {"graph": drawing}
