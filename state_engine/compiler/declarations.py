"""Reads the state declarations of one rendered SLS file."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from state_engine.render.yaml_reader import Document
from state_engine.source import Place


class Argument(NamedTuple):
    value: Any
    place: Place


@dataclass
class Declaration:
    """One `module.function` under an ID."""

    id: str
    module: str
    function: str
    arguments: dict[str, Argument]
    sls: str
    env: str
    document: Document
    place: Place
    default_order: int = 0


def read_declarations(document: Document, state_id: Any, sls: str, env: str) -> list[Declaration]:
    body, at = document.data[state_id], document.place(document.data, state_id)
    if not isinstance(state_id, str):
        raise at.refusal(f"YAML reads this ID as {state_id!r}, not as text; quote it.")
    if isinstance(body, str) and "." in body:
        entries: list[tuple[Any, Any, Place]] = [(body, [], at)]
    elif isinstance(body, dict) and body:
        entries = list(document.entries(body))
    else:
        raise at.refusal(
            f"The ID {state_id!r} must have a function such as 'file.managed:' indented under it."
        )
    declarations: dict[str, Declaration] = {}
    for key, items, place in entries:
        module, function, arguments = _read_call(document, str(key), items, place)
        if module in declarations:
            first = declarations[module].place
            raise place.refusal(
                f"The ID {state_id!r} already has a {module!r} state at {first}; use a new ID."
            )
        declarations[module] = Declaration(state_id, module, function, arguments, sls, env, document, place)
    return list(declarations.values())


def _read_call(document: Document, key: str, items: Any, at: Place) -> tuple[str, str, dict[str, Argument]]:
    if items is None:
        raise at.refusal(f"Nothing follows '{key}:'. Add arguments, or write '{key}: []'.")
    if not isinstance(items, list):
        raise at.refusal(f"The arguments of {key!r} must be a list: start each with a dash and a space.")
    module, _, function = key.partition(".")
    for _, item, place in document.entries(items) if items else []:
        if isinstance(item, dict):
            continue
        if function or not isinstance(item, str) or not item.isidentifier():
            raise place.refusal(
                f"{item!r} is not an argument. Write '- key: value', with a space after the colon."
            )
        function = item
    if not function:
        raise at.refusal(f"{key!r} names no function. Write it as 'module.function'.")
    return module, function, read_arguments(document, items)


def read_arguments(document: Document, items: list[Any]) -> dict[str, Argument]:
    """Gathers the `- key: value` items of a list."""
    arguments: dict[str, Argument] = {}
    for item in items:
        if not isinstance(item, dict):
            continue
        for key, value, place in document.entries(item):
            if value is None and len(item) > 1:
                raise place.refusal(f"{key!r} is empty. If the keys below belong to it, indent them further.")
            if key in arguments:
                raise place.refusal(f"{key!r} is given twice; the first is at {arguments[key].place}.")
            arguments[str(key)] = Argument(value, place)
    return arguments
