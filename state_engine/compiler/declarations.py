"""Reads the state declarations of one rendered SLS file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from state_engine.errors import Problems
from state_engine.source import Place


class Argument(NamedTuple):
    value: Any
    place: Place
    # Set for a list that was put together from several files.
    item_places: list[Place] | None = None

    def items(self) -> Iterator[tuple[Any, Place]]:
        if self.item_places is not None:
            return zip(self.value, self.item_places, strict=True)
        return ((item, place) for _, item, place in self.place.entries(self.value))


@dataclass(eq=False, slots=True)
class Declaration:
    """One `module.function` under an ID. In `extend`, the function may be left out."""

    id: str
    module: str
    function: str
    arguments: dict[str, Argument]
    sls: str
    env: str
    place: Place
    # Arguments that a later one of the same name replaced. A `*_in` among them still counts.
    replaced: tuple[tuple[str, Argument], ...] = ()

    @property
    def name(self) -> str:
        given = self.arguments.get("name")
        return given.value if given and isinstance(given.value, str) else self.id

    def as_highdata(self) -> list[Any]:
        items: list[Any] = [{key: each.value} for key, each in self.arguments.items() if key != "order"]
        order = [{"order": self.arguments["order"].value}] if "order" in self.arguments else []
        return [*items, *([self.function] if self.function else []), *order]


def read_declarations(
    state_id: Any, body: Any, at: Place, sls: str, env: str, problems: Problems
) -> dict[str, Declaration]:
    """By module. As in Salt, those written `module:` come before those written `module.function:`."""
    if not isinstance(state_id, str):
        raise at.refusal(f"YAML reads this ID as {state_id!r}, not as text; quote it.")
    if isinstance(body, str) and "." in body:
        body = {body: []}
    if not (isinstance(body, dict) and body):
        raise at.refusal(
            f"The ID {state_id!r} must have a function such as 'file.managed:' indented under it."
        )
    entries = list(at.entries(body))
    if len(entries) > 1:
        entries.sort(key=lambda entry: "." in str(entry[0]))
    declarations: dict[str, Declaration] = {}
    for key, items, place in entries:
        module, _, function = str(key).partition(".")
        if module in declarations:
            first = declarations[module].place
            raise place.refusal(
                f"The ID {state_id!r} already has a {module!r} state at {first}; use a new ID."
            )
        declaration = declarations[module] = Declaration(state_id, module, function, {}, sls, env, place)
        _read_items(declaration, str(key), items, problems)
    return declarations


def _read_items(declaration: Declaration, key: str, items: Any, problems: Problems) -> None:
    at, arguments = declaration.place, declaration.arguments
    if items is None:
        raise at.refusal(f"Nothing follows '{key}:'. Add arguments, or write '{key}: []'.")
    if not isinstance(items, list):
        raise at.refusal(f"The arguments of {key!r} must be a list: start each with a dash and a space.")
    for _, item, place in at.entries(items):
        if isinstance(item, dict):
            for name, argument in read_arguments(item, place, problems):
                if name in arguments:
                    declaration.replaced += ((name, arguments[name]),)
                    message = f"{name!r} is given twice; this replaces the one at {arguments[name].place}."
                    problems.warn(argument.place.refusal(message))
                arguments[name] = argument
        elif isinstance(item, str) and item.isidentifier() and declaration.function in ("", item):
            declaration.function = item
        elif isinstance(item, bool | int | float):
            problems.warn(place.refusal(f"{item!r} has no key; it is ignored."))
        elif item is not None:
            raise place.refusal(
                f"{item!r} is not an argument. Write '- key: value', with a space after the colon."
            )


def read_arguments(item: dict[Any, Any], at: Place, problems: Problems) -> list[tuple[str, Argument]]:
    """The keys of one `- key: value` item; there are more than one if lines are indented too little."""
    if len(item) == 1:
        [(key, value)] = item.items()
        return [(str(key), Argument(value, at))]
    arguments = [(str(key), Argument(value, place)) for key, value, place in at.entries(item)]
    if arguments and arguments[0][1].value is None:
        message = f"{arguments[0][0]!r} is empty. If the keys below belong to it, indent them further."
        problems.warn(at.refusal(message))
    return arguments
