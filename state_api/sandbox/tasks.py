"""What a worker's child does."""

import json
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from state_api.host import exact_json
from state_api.host.protocol import ENVIRONMENT_OPTIONS
from state_api.sandbox import confinement
from state_engine import config, targets
from state_engine.errors import Refusal
from state_engine.minion import Minion
from state_engine.pillar import compile_pillar


class _NoMaster:
    """Hosts write the mine as they like, so what a pillar made of it could not be trusted."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Refusal("The mine cannot be used in the pillar. Use it in an SLS file or a template.")

    facts = note_custom_grains = pillar = read_mine = write_mine = _refuse


def warm_up() -> None:
    for name in ("render.sandbox", "render.tags", "functions.pillar", "functions.grains", "functions.config"):
        import_module(f"state_engine.{name}")


def perform(request: Mapping[str, Any], *, may_run_commands: bool) -> str:
    if request["task"] == "match":
        return json.dumps(_matching(request))
    return _pillar(request, may_run_commands=may_run_commands)


def _pillar(request: Mapping[str, Any], *, may_run_commands: bool) -> str:
    folder, terms = Path(request["folder"]), exact_json.loads(request["terms"])
    bundle = json.loads((folder / "bundle.json").read_text())
    options = bundle["options"] | {"id": request["grains"]["id"], "pillar_roots": bundle["pillar"]}
    options |= {
        "file_roots": bundle["modules"] if may_run_commands else {},
        "cachedir": str(folder / "compiled"),
    }
    for name in ENVIRONMENT_OPTIONS:
        if value := terms.get(name) or options.get(name) or request["grains"].get(name):
            options[name] = value
    options["lock_file"] = str(folder / "lock")
    made = config.configured(folder, options)._replace(master=_NoMaster(), runs_python=may_run_commands)
    minion = Minion(made)
    minion.grains = request["grains"] | {"shell": "/bin/sh"}  # A host does not choose what the server runs.
    minion.pillar_override = terms.get("pillar") or {}
    minion.secrets.learn_from(minion.pillar_override)
    if not may_run_commands:
        confinement.confine(readable=folder, writable=folder / "compiled")
    try:
        pillar = compile_pillar(minion)
    except Refusal as refusal:
        raise Refusal(*minion.secrets.mask(refusal.messages)) from None
    # It has learnt secrets from files that later ones overrode. Those are not this host's to know.
    text = exact_json.dumps(pillar)
    own = [secret for secret in sorted(minion.secrets.known) if json.dumps(secret)[1:-1] in text]
    return exact_json.dumps({"pillar": pillar, "secrets": own})


def _matching(request: Mapping[str, Any]) -> list[str]:
    target, matcher = request["target"], request["matcher"]
    try:
        return [
            name
            for name, grains in request["hosts"].items()
            if targets.matches(targets.Subject(name, grains, {}, request["nodegroups"]), target, matcher)
        ]
    except ValueError as error:
        raise Refusal(str(error)) from None
